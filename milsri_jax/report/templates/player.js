// Plays a video from a shot, or says why it cannot.

const player = $("#player");
const screen = $("#player video");
const trouble = $("#trouble");
const copies = new Map(); // files that the reader chose, by the URL that failed
let playing;

const canPlay = (clip, shot) => sources[clip.source].urls !== null && shot.start != null;
const urlOf = (clip) => sources[clip.source].urls[clip.video];

function play(clip, shot) {
  if (!canPlay(clip, shot)) return;
  playing = { clip, shot };
  $("#player-title").textContent = `${nameOf(clip)} · ${shotText(clip, shot)}`;
  if (!player.open) {
    const timeline = clip.timeline && timelineOf(clip, clip.timeline.shot.indexOf(shot.shot));
    $("#player-timeline").replaceChildren(timeline ?? "");
    player.showModal();
    load();
  } else if (screen.readyState) seek();
}

function load() {
  const url = urlOf(playing.clip);
  [screen.hidden, trouble.hidden] = [false, true];
  screen.src = copies.get(url) ?? url;
  screen.focus(); // `autofocus` would swallow the page's first Tab
}

function seek() {
  // Times are rounded to a millisecond; a little earlier is the last frame of the shot before.
  screen.currentTime = playing.shot.start + 0.001;
  screen.play().catch(() => {}); // the controls remain if autoplay is off; `onerror` has the rest
}

// Browsers give one error for a file that is absent and for one that they cannot decode.
function explain(wasFound) {
  const { clip } = playing;
  const url = urlOf(clip);
  const path = new URLSearchParams(`path=${url}`).get("path");
  const formats = "H.264 in MP4 plays nearly everywhere.";
  let reason = `${path} has moved, or this browser cannot play its format. ${formats}`;
  if (wasFound || copies.has(url)) reason = `This browser cannot play the format. ${formats}`;
  else if (sources[clip.source].missing.includes(clip.video))
    reason = `${path} is missing, as it was when this page was written.`;
  screen.pause();
  [screen.hidden, trouble.hidden] = [true, false];
  $("#trouble p").textContent = reason;
  $("#trouble input").focus();
}

screen.onloadedmetadata = () => (screen.videoWidth ? seek() : explain(true)); // or sound alone
screen.onerror = () => explain(screen.readyState > 0);
$("#trouble input").onchange = ({ target }) => {
  if (!target.files.length) return;
  copies.set(urlOf(playing.clip), URL.createObjectURL(target.files[0]));
  target.value = "";
  load();
};
$("#close").onclick = () => player.close();
player.onclose = () => player.open || screen.pause();
