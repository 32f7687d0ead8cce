// Shows one event at a time, and one page of its ranking, however many videos there are.

const trainedOn = new Set(seen);
const trainingSource = sources.length - 1;
const lowerCaseIds = sources[0].ids.map((id) => id.toLowerCase());
const eventLinks = [...$$("#events a")];
let matches = []; // the ranks that pass the search and the filter
let page = 1;

const isTest = (rank) => !trainedOn.has(current.ranking.video[rank]);
const FILTERS = {
  all: () => true,
  predicted: (rank) => rank < current.predicted,
  positive: (rank) => current.ranking.label[rank] > 0,
  falseAlarm: (rank) => isTest(rank) && FILTERS.predicted(rank) && current.ranking.label[rank] < 0,
  missed: (rank) => isTest(rank) && !FILTERS.predicted(rank) && FILTERS.positive(rank),
};

const labelTag = (label) =>
  label && span(label > 0 ? "tag good" : "tag", `labelled ${label > 0 ? "positive" : "negative"}`);

function rankedRow(rank) {
  const { video, label, score, probability, shot, start } = current.ranking;
  return videoRow({
    place: rank + 1,
    name: sources[0].ids[video[rank]],
    tags: [
      labelTag(label[rank]),
      FILTERS.falseAlarm(rank) && span("tag bad", "false alarm"),
      FILTERS.missed(rank) && span("tag bad", "missed"),
      !isTest(rank) && span("tag warning", "trained on"),
    ],
    probability: probability[rank],
    detail: `score ${scoreText(score[rank])}`,
    clip: { source: 0, video: video[rank], timeline: current.timelines[video[rank]] },
    bestShot: { shot: shot[rank], start: start[rank] },
  });
}

function showPage(wanted) {
  const size = Number($("#page-size").value);
  const last = Math.max(1, Math.ceil(matches.length / size));
  page = clamp(Math.round(wanted) || 1, 1, last);
  const before = (page - 1) * size;
  const ranks = matches.slice(before, before + size);
  $("#ranking .rows").replaceChildren(...ranks.map(rankedRow));
  $("#showing").textContent = ranks.length
    ? `${count(before + 1)}–${count(before + ranks.length)} of ${count(matches.length)}`
    : "No video matches.";
  Object.assign($("#page"), { value: page, max: last });
  // A button that is really disabled would drop the keyboard's focus.
  $("#previous").ariaDisabled = page === 1;
  $("#next").ariaDisabled = page === last;
}

function showMatches() {
  const [text, passes] = [$("#search").value.trim().toLowerCase(), FILTERS[$("#filter").value]];
  const { video } = current.ranking;
  matches = [...video.keys()].filter((r) => passes(r) && lowerCaseIds[video[r]].includes(text));
  showPage(1);
}

function showRanking() {
  const { top } = current.settings;
  const pooling = top === 1 ? "its best shot" : `the mean of its ${top} best shots`;
  $("#ranking-help").textContent =
    `A video scores ${current.allShots ? "the mean of all its shots" : pooling}, and is predicted ` +
    `above ${scoreText(current.threshold)}, the dashed line. The percentage is its probability.` +
    (sources[0].urls ? " Click a shot to play from it, or use ← → and Enter." : "");
  const labels = current.positives !== null;
  const has = { labels, test: labels && trainedOn.size < lowerCaseIds.length };
  for (const option of $$("#filter [data-needs]")) option.disabled = !has[option.dataset.needs];
  if ($("#filter").selectedOptions[0].disabled) $("#filter").value = "all";
  $("#timeline-count").textContent =
    `For this event, ${count(Object.keys(current.timelines).length)} of ` +
    `${count(lowerCaseIds.length)} videos have one.`;
  showMatches();
}

function showFigures() {
  const { name, predicted, positives, basis, ap, auc } = current;
  const figures = [
    ["Predicted", `${count(predicted)} of ${count(lowerCaseIds.length)}`],
    positives !== null && ["Labelled positive", count(positives)],
    basis && [`AP, ${basis}`, ap.toFixed(3)],
    basis && [`AUC, ${basis}`, auc.toFixed(3)],
  ].filter(Boolean);
  $("#event-name").textContent = name;
  $("#figures").replaceChildren(
    ...figures.map(([term, value]) => box("", el("dt", {}, term), el("dd", {}, value))),
  );
}

function showKinds() {
  $("#no-kinds").hidden = Boolean(current.kinds);
  $("#kinds .columns").hidden = !current.kinds;
  for (const place of current.kinds ? $$("[data-kind]") : []) {
    const group = current.kinds[place.dataset.kind];
    const cards = group.video.map((video, i) => {
      const clip = { source: trainingSource, video };
      return shotCard(clip, shotAt(group, i), nameOf(clip).split("/").at(-1));
    });
    const heading = `${counted(group.total, "shot")} in ${place.dataset.class} videos`;
    place.replaceChildren(el("p", { className: "eyebrow" }, heading), box("examples", ...cards));
  }
}

function showCharts() {
  const { charts, basis, settings, allShots, pairs, oneRound, selects } = current;
  for (const image of $$("[data-chart]")) {
    image.hidden = !charts[image.dataset.chart];
    if (!image.hidden) image.src = charts[image.dataset.chart];
  }
  $("#curve-basis").textContent =
    {
      test: "On the labelled videos of this page that the model did not train on.",
      "held out":
        "On training videos, each scored by a model that did not see it. These scores also " +
        "chose the settings, so expect less on new videos.",
    }[basis] ?? "There is no curve: it needs test labels of both classes, or held-out scores.";
  $("#chosen").textContent = oneRound
    ? "This model stops after one round, so uses no pair."
    : "A frame marks the choice.";
  $("#chosen").hidden = !pairs;
  $("#few-pairs").hidden = pairs >= 64;
  $("#pairs").hidden = !selects;
  const shown = Object.entries({ ...settings, top: allShots ? "all" : settings.top });
  $("#settings").textContent = `Settings: ${shown.map((pair) => pair.join(" ")).join(", ")}.`;
}

function showDoubts() {
  const { total, rows } = current.doubts ?? { rows: [] };
  let help = "The event had too few videos to validate on, so its labels could not be checked.";
  if (total === 0) help = "Every training label agrees with a model that did not see its video.";
  if (total)
    help =
      "Training videos whose label disagrees with a model that did not see them, worst first: " +
      `${count(rows.length)} of ${count(total)}. Some will be hard videos with the right label. ` +
      (current.kinds ? "Timelines are the final model's. " : "") +
      "The model's out_of_fold.csv has the full list.";
  $("#doubts-help").textContent = help;
  const toRow = ({ name, label, probability, video, timeline }, i) =>
    videoRow({
      place: i + 1,
      name,
      tags: [labelTag(label)],
      probability,
      detail: "held out",
      clip: timeline && { source: trainingSource, video, timeline },
    });
  $("#doubts .rows").replaceChildren(...rows.map(toRow));
}

async function showEvent(link) {
  $("main").ariaBusy = true;
  for (const other of eventLinks) other.ariaCurrent = other === link;
  const event = await unpack(`data-${eventLinks.indexOf(link) + 1}`);
  if (link.ariaCurrent !== "true") return; // another was chosen meanwhile
  current = event;
  for (const show of [showFigures, showRanking, showKinds, showCharts, showDoubts]) show();
  $("main").ariaBusy = false;
}

const linkedEvent = () => eventLinks.find((link) => link.hash === (location.hash || "#event-1"));
await showEvent(linkedEvent() ?? eventLinks[0]);
window.onhashchange = () => linkedEvent() && showEvent(linkedEvent());
$("#search").oninput = $("#filter").onchange = $("#page-size").onchange = showMatches;
$("#previous").onclick = () => showPage(page - 1);
$("#next").onclick = () => showPage(page + 1);
$("#page").onchange = ({ target }) => showPage(target.valueAsNumber);
