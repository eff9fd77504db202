// Every page works without this script, which only saves its reader steps.
"use strict";

const pause = (milliseconds) => new Promise((resume) => setTimeout(resume, milliseconds));

// The page stays, and the chosen file with it, so a sheet can be picked though the service has stored nothing.
function keepFileIfRefused(form) {
  const say = (words) => form.querySelector("[role=status]")?.replaceChildren(words);
  let picked = "";
  for (const name of ["file", "sheet"]) form.elements[name].addEventListener("input", () => (picked = ""));
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const body = new FormData(form, event.submitter);
    picked = body.get("picked_sheet") ?? picked;
    body.set("picked_sheet", picked);
    form.querySelector(".problem")?.remove();
    say(`Reading ${body.get("file").name}…`);
    const answer = await fetch(form.action, { method: "POST", body, headers: { Accept: "text/html" } }).catch(() => null);
    if (answer?.redirected) return location.assign(answer.url);
    const problem = new DOMParser().parseFromString((await answer?.text()) ?? "", "text/html").querySelector(".problem");
    if (!problem) return form.submit();
    say(body.get("file").name);
    problem.querySelector("noscript")?.remove();
    // After the form's own button, which Enter presses.
    form.querySelector(".send, .actions").after(problem);
    const sheet = problem.querySelector("button");
    if (sheet) sheet.focus();
    else form.querySelector("details").open = true;
  });
}

function uploadOnDrop(form) {
  const input = form.elements.file;
  const send = () => input.files.length && form.requestSubmit();
  const highlight = (on) => (event) => {
    event.preventDefault();
    form.classList.toggle("dragging", on);
  };
  input.addEventListener("click", () => (input.value = ""));
  input.addEventListener("change", send);
  addEventListener("dragover", highlight(true));
  addEventListener("dragleave", highlight(false));
  addEventListener("drop", (event) => {
    highlight(false)(event);
    input.files = event.dataTransfer.files;
    input.dispatchEvent(new Event("input"));
    send();
  });
  // Going back restores the chosen file, and choosing it again would then be no change.
  addEventListener("pageshow", () => {
    input.value = form.querySelector("[role=status]").textContent = "";
  });
}

function roughly(seconds) {
  if (seconds < 55) return `${Math.max(5, 5 * Math.round(seconds / 5))} seconds`;
  const minutes = Math.round(seconds / 60);
  return minutes < 90 ? `${minutes} minute${minutes > 1 ? "s" : ""}` : `${Math.round(minutes / 60)} hours`;
}

// The pace is timed from the first rise that the page sees, so neither the queue nor the first fit counts.
function timeLeftGauge() {
  let first, last;
  return (done, total) => {
    if (done < last?.done) first = last = undefined;
    if (done !== last?.done) {
      const now = { done, seconds: performance.now() / 1000 };
      if (last) first ??= now;
      last = now;
    }
    if (!first || last.seconds - first.seconds < 2) return "";
    const pace = (last.done - first.done) / (last.seconds - first.seconds);
    return `, about ${roughly((total - done) / pace)} left`;
  };
}

async function followJob(panel) {
  const timeLeft = timeLeftGauge();
  const [bar, words] = [panel.querySelector("progress"), panel.querySelector("[role=status]")];
  for (;;) {
    const [answer] = await Promise.all([fetch(`${panel.dataset.follow}?wait=0.5`).catch(() => null), pause(400)]);
    if (!answer || answer.status >= 500) {
      words.textContent = "The service is not answering. Trying again…";
      continue;
    }
    const { status, progress } = await answer.json();
    if (status !== "queued" && status !== "running") return location.reload();
    const { done, total } = progress;
    [bar.max, bar.value] = [total || 1, done];
    words.textContent =
      status === "queued" ? "Waiting for a worker"
      : total && done === total ? "Working out the intervals"
      : `${done.toLocaleString()} of ${total.toLocaleString()} replicates${timeLeft(done, total)}`;
  }
}

// A change waits while the reader has opened a fold, such as the one to delete.
// Once the sign-in has ended, loading the page again asks for another, and then leads back here.
async function refreshOnChange(marker) {
  const stale = document.getElementById("stale");
  for (;;) {
    await pause(2000);
    if (document.hidden) continue;
    const answer = await fetch(marker.dataset.refresh).catch(() => null);
    if (answer?.status === 401 || answer?.status === 404) return location.reload();
    const state = answer?.ok && !answer.redirected ? await answer.text().catch(() => null) : null;
    stale.hidden = state !== null;
    if (state !== null && state !== marker.dataset.state && !document.querySelector("details[open]")) return location.reload();
  }
}

function watchOnClick(chips) {
  const field = document.getElementById("watch");
  chips.addEventListener("click", ({ target }) => {
    if (!target.value) return;
    const isListed = field.value.split("\n").some((line) => line.startsWith(`${target.textContent} =`));
    if (!isListed) field.value = `${field.value.trim()}\n${target.value}`.trimStart();
    field.rows = Math.min(Math.max(field.rows, field.value.split("\n").length), 8);
    field.dispatchEvent(new Event("input", { bubbles: true }));
    field.focus();
  });
}

// A row without a name continues the one above it.
function shortenIfLong(sheet) {
  const rows = [...sheet.querySelectorAll("tbody tr")];
  const named = rows.filter((row) => row.cells[0].textContent.trim());
  if (named.length <= 20) return;
  const rest = rows.slice(rows.indexOf(named[8]));
  const button = Object.assign(document.createElement("button"), { textContent: `Show all ${named.length} rows` });
  for (const row of rest) row.hidden = true;
  button.addEventListener("click", () => {
    for (const row of rest) row.hidden = false;
    button.remove();
    sheet.focus({ preventScroll: true });
  });
  sheet.after(button);
}

// Not every browser opens a fold for a link to something in it.
function openFoldOnClick(link) {
  link.addEventListener("click", () => document.querySelector(link.hash).closest("details")?.setAttribute("open", ""));
}

const ownZone = () => Intl.DateTimeFormat().resolvedOptions().timeZone;

// The server may not know the browser's zone, and the plot then names the one that it is in.
function drawInOwnZone(image) {
  const source = image.src;
  image.addEventListener("error", () => (image.src = source), { once: true });
  const narrow = matchMedia("(max-width: 36rem)").matches;
  image.src = `${source}?timezone=${encodeURIComponent(ownZone())}&narrow=${narrow}`;
}

function showLocalTime(time) {
  time.title = time.textContent;
  time.textContent = new Date(time.dateTime).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
}

function offerOwnZone(select) {
  const zone = ownZone();
  if (!select.value && [...select.options].some((option) => option.value === zone)) select.value = zone;
}

function chooseCronWhenTyped(input) {
  input.addEventListener("input", () => (input.form.elements.when.value = "other"));
}

document.documentElement.classList.add("scripted");
for (const [selector, enhance] of Object.entries({
  "[data-upload]": uploadOnDrop,
  "[data-upload], [data-keep-file]": keepFileIfRefused,
  "[data-follow]": followJob,
  "[data-refresh]": refreshOnChange,
  "[data-watchable]": watchOnClick,
  "[data-in-own-zone]": drawInOwnZone,
  "a[href='#details']": openFoldOnClick,
  "[data-shorten] .sheet": shortenIfLong,
  time: showLocalTime,
  "#timezone": offerOwnZone,
  "#cron": chooseCronWhenTyped,
})) {
  document.querySelectorAll(selector).forEach(enhance);
}
