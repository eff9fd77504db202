// Every page works without this script, which only saves its reader steps.
"use strict";

const pause = (milliseconds) => new Promise((resume) => setTimeout(resume, milliseconds));

function uploadOnDrop(form) {
  const input = form.elements.file;
  const send = () => {
    if (!input.files.length) return;
    form.querySelector("[role=status]").textContent = `Reading ${input.files[0].name}…`;
    form.submit();
  };
  const highlight = (on) => (event) => {
    event.preventDefault();
    form.classList.toggle("dragging", on);
  };
  input.addEventListener("change", send);
  addEventListener("dragover", highlight(true));
  addEventListener("dragleave", highlight(false));
  addEventListener("drop", (event) => {
    highlight(false)(event);
    input.files = event.dataTransfer.files;
    send();
  });
  // Going back restores the chosen file, and choosing it again would then be no change.
  addEventListener("pageshow", () => {
    input.value = form.querySelector("[role=status]").textContent = "";
  });
}

// The first column is the response, and each later one is added to what is there.
function offerColumns(toolbar) {
  const formula = document.getElementById("formula");
  toolbar.hidden = false;
  toolbar.addEventListener("click", ({ target, detail }) => {
    if (!target.value) return;
    const before = formula.value.slice(0, formula.selectionStart);
    const joint = /[\p{L}\p{N}_.)`]\s*$/u.test(before) ? (formula.value.includes("~") ? "+ " : "~ ") : "";
    const space = joint && !before.endsWith(" ") ? " " : "";
    const text = formula.value.trim() ? space + joint + target.value : `${target.value} ~ `;
    formula.setRangeText(text, formula.selectionStart, formula.selectionEnd, "end");
    formula.dispatchEvent(new Event("input", { bubbles: true }));
    if (detail) formula.focus();
  });
  toolbar.addEventListener("keydown", (event) => {
    const { previousElementSibling: ArrowLeft, nextElementSibling: ArrowRight } = event.target;
    const next = { ArrowLeft, ArrowRight }[event.key];
    if (!next) return;
    [event.target.tabIndex, next.tabIndex] = [-1, 0];
    next.focus();
  });
}

function checkWhileTyping(form) {
  const verdict = document.getElementById("verdict");
  let latest = 0;
  form.addEventListener("input", async () => {
    const mine = ++latest;
    await pause(600);
    if (mine !== latest) return;
    const unfinished = /^[^~]*$|[~+*:]\s*$/.test(form.elements.formula.value);
    const answer = !unfinished && (await fetch(form.dataset.check, { method: "POST", body: new FormData(form) }));
    // The server has escaped whatever the user typed.
    const html = answer && answer.ok ? await answer.text() : "";
    if (mine === latest) verdict.innerHTML = html;
  });
}

async function followJob(panel) {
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
      : `${done.toLocaleString()} of ${total.toLocaleString()} replicates`;
  }
}

// Not while the reader has opened a fold, such as the one to delete.
async function refreshOnChange(marker) {
  for (;;) {
    await pause(2000);
    if (document.hidden || document.querySelector("details[open]")) continue;
    const answer = await fetch(marker.dataset.refresh).catch(() => null);
    if (answer?.ok && !answer.redirected && (await answer.text()) !== marker.dataset.state) return location.reload();
  }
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
  ".chips": offerColumns,
  "[data-check]": checkWhileTyping,
  "[data-follow]": followJob,
  "[data-refresh]": refreshOnChange,
  "[data-in-own-zone]": drawInOwnZone,
  time: showLocalTime,
  "#timezone": offerOwnZone,
  "#cron": chooseCronWhenTyped,
})) {
  document.querySelectorAll(selector).forEach(enhance);
}
