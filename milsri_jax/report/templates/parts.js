// The pieces of the page. Names reach it only as text nodes and attributes, never as markup.
// A clip is {source, video, timeline}; a shot is {shot, score, start, end}.

const $ = (selector) => document.querySelector(selector);
const $$ = (selector) => document.querySelectorAll(selector);
const count = (number) => number.toLocaleString("en");
const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

async function unpack(id) {
  const text = atob(document.getElementById(id).textContent);
  const bytes = new Uint8Array(text.length).map((_, i) => text.charCodeAt(i));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).json();
}

const { sources, seen } = await unpack("shared");
const pictures = JSON.parse($("#pictures").textContent);
let current; // the event on show

function el(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter(Boolean));
  return element;
}
const box = (className, ...children) => el("div", { className }, ...children);
const span = (className, ...children) => el("span", { className }, ...children);

const nameOf = (clip) => sources[clip.source].ids[clip.video];
const scoreText = (score) =>
  score.toFixed(current.scale.decimals).replace(/^-(?=[0.]+$)/, "").replace("-", "−");
const shotAt = ({ shot, score, start, end }, i) => ({
  shot: shot[i],
  score: score[i],
  start: start[i],
  end: end[i],
});

function timeText(clip, time) {
  if (!sources[clip.source].inSeconds) return String(time);
  const tenths = Math.round(Math.max(time, 0) * 10);
  const [hours, minutes] = [Math.floor(tenths / 36000), Math.floor(tenths / 600) % 60];
  const seconds = ((tenths % 600) / 10).toFixed(1).padStart(4, "0");
  return `${hours ? `${hours}:${String(minutes).padStart(2, "0")}` : minutes}:${seconds}`;
}

function shotText(clip, { shot, score, start, end }) {
  const times = [start, end].filter((time) => time != null).map((time) => timeText(clip, time));
  const parts = [`Shot ${shot}`, times.join("–"), score != null && `score ${scoreText(score)}`];
  return parts.filter(Boolean).join(" · ");
}

// A shot's thumbnail and time; a button if there is a video to play.
function shotCard(clip, shot, caption) {
  const picture = pictures[`${clip.source}/${clip.video}/${shot.shot}`];
  const when = shot.start == null ? `shot ${shot.shot}` : timeText(clip, shot.start);
  const title = `${nameOf(clip)} · ${shotText(clip, shot)}`;
  const face = span(
    sources[clip.source].pictured ? "frame" : "chip",
    picture && el("img", { src: `data:image/jpeg;base64,${picture}`, alt: "" }),
    span("when", when),
  );
  const playing = { ariaLabel: `Play ${title}`, onclick: () => play(clip, shot) };
  const [tag, extra] = canPlay(clip, shot) ? ["button", playing] : ["div", {}];
  return el(tag, { className: "shot", title, ...extra }, face, caption && span("name", caption));
}

// A bar per shot. It is one stop for the Tab key, and the arrow keys move within it.
function timelineOf(clip, first = clip.timeline.best[0]) {
  const { timeline } = clip;
  const shots = timeline.shot.map((_, i) => shotAt(timeline, i));
  const length = sources[clip.source].lengths[clip.video];
  const byTime = length === shots.length && shots.every((s) => s.start != null && s.end > s.start);
  const level = (score) => (100 * (score - current.scale.low)) / current.scale.span;
  const bars = shots.map((shot, i) => {
    const bar = span(shot.score > current.threshold ? "bar above" : "bar");
    bar.style.flexGrow = byTime ? 1000 * (shot.end - shot.start) : 1;
    bar.style.setProperty("--level", `${clamp(level(shot.score), 4, 100)}%`);
    bar.onpointerenter = () => point(i);
    bar.onclick = () => play(clip, shot);
    return bar;
  });
  const track = el("div", { className: "track", tabIndex: 0, role: "slider" }, ...bars);
  Object.assign(track, { ariaValueMin: 0, ariaValueMax: shots.length - 1 });
  track.ariaLabel = `Shots of ${nameOf(clip)}`;
  track.classList.toggle("playable", canPlay(clip, shots[0]));
  track.classList.toggle("dense", shots.length > 60);
  track.style.setProperty("--threshold", `${clamp(level(current.threshold), 0, 100)}%`);
  const readout = span("readout");
  let at = first;

  function point(i) {
    bars[at].classList.remove("at");
    track.ariaValueNow = at = clamp(i, 0, shots.length - 1);
    bars[at].classList.add("at");
    track.ariaValueText = readout.textContent = shotText(clip, shots[at]);
  }
  track.onkeydown = (key) => {
    const to = { ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: Infinity }[key.key];
    if (key.altKey || key.ctrlKey || key.metaKey) return;
    if (to !== undefined) point(to);
    else if (key.key === "Enter" || key.key === " ") play(clip, shots[at]);
    else return;
    key.preventDefault();
  };
  point(at);
  return box("timeline", track, box("under", readout, span("", counted(length, "shot"))));
}

// A line of a list: the name and verdict, then the timeline and the best shots that there are.
function videoRow({ place, name, tags, probability, detail, clip, bestShot }) {
  const { timeline } = clip ?? {};
  const best = timeline?.best.map((i) => shotAt(timeline, i)) ?? (bestShot ? [bestShot] : []);
  const absent = el("a", { className: "quiet", href: "#about" }, "No timeline embedded");
  return el(
    "li",
    {},
    span("place", count(place)),
    box("video", el("span", { className: "name", title: name }, name), box("tags", ...tags)),
    box("verdict", el("strong", {}, `${(100 * probability).toFixed(1)}%`), span("quiet", detail)),
    clip && (timeline ? timelineOf(clip) : box("timeline", absent)),
    clip && box("best", ...best.map((shot) => shotCard(clip, shot))),
  );
}
