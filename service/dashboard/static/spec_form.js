// Saves steps in the form of a spec, which works without this script.

const form = document.getElementById("model-form");
const formula = form.elements.formula;
const unreached = form.querySelector("#unreached .problem");
const rules = JSON.parse(form.dataset.rules);

const controls = () => [...form.querySelectorAll(".field [name]")];
const withoutRowNumber = (name) => name.replace(/-\d+-/, "-");
const changed = (element) => element.dispatchEvent(new Event("input", { bubbles: true }));

function unfold(control) {
  const fold = control.closest("details");
  if (fold) fold.open = true;
}

// A column fills the gap at the caret if a name is awaited there, and is otherwise added as a term.
function insertion(text, start, end, column) {
  if (!text.trim()) return [`${column} ~ `, 0, text.length];
  const blanked = text.replace(/`[^`]*`?|"[^"]*"?|'[^']*'?/g, (quoted) => "x".repeat(quoted.length));
  const [before, after] = [blanked.slice(0, start), blanked.slice(end)];
  const awaitsName = (left) => /[-~+*:/^|(,=<>&]\s*$/.test(left);
  const isGap = before.trim() ? awaitsName(before) && /^\s*($|[-~+*:/^|),])/.test(after) : /^\s*~/.test(after);
  if (isGap && !blanked.slice(start, end).includes("~")) return [column, start, end];
  const bar = blanked.replace(/\([^()]*\)/g, (inner) => "x".repeat(inner.length)).indexOf("|");
  const stop = bar < 0 || start === text.length ? text.length : bar;
  const left = blanked.slice(0, stop).trimEnd();
  const joint = awaitsName(left) ? " " : left.includes("~") ? " + " : " ~ ";
  return [joint + column + (stop < text.length ? " " : ""), left.length, stop];
}

const FORMULAS = /^(formula|propensity|compare|models-formula)$/;
const EXPRESSIONS = /^(subset|holdout|predict|(models-)?weights|models-subset|effects-(at|among)|\w+-(expression|hypothesis)|show-name)$/;

function writeColumn(field, button) {
  const { value, selectionStart: start, selectionEnd: end } = field;
  const key = withoutRowNumber(field.name);
  if (FORMULAS.test(key)) return field.setRangeText(...insertion(value, start, end, button.value), "end");
  if (!EXPRESSIONS.test(key)) return field.setRangeText(button.textContent, 0, value.length, "end");
  const apart = (neighbour = "") => (/[\p{L}\p{N}_.`]/u.test(neighbour) ? " " : "");
  field.setRangeText(apart(value[start - 1]) + button.value + apart(value[end]), start, end, "end");
}

// The buttons serve the last field in use, or the formula if that field takes no column.
function offerColumns(toolbar) {
  let inUse = formula;
  toolbar.hidden = false;
  form.addEventListener("focusin", ({ target }) => {
    if (!target.matches("input, textarea")) return;
    const key = withoutRowNumber(target.name);
    inUse = FORMULAS.test(key) || EXPRESSIONS.test(key) || target.list ? target : formula;
    toolbar.classList.toggle("following", inUse !== formula);
  });
  toolbar.addEventListener("click", ({ target, detail }) => {
    if (!target.value) return;
    if (!inUse.isConnected || inUse.closest("[hidden], details:not([open])")) inUse = formula;
    writeColumn(inUse, target);
    changed(inUse);
    if (detail) inUse.focus();
  });
  toolbar.addEventListener("keydown", (event) => {
    const { previousElementSibling: ArrowLeft, nextElementSibling: ArrowRight } = event.target;
    const next = { ArrowLeft, ArrowRight }[event.key];
    if (!next) return;
    [event.target.tabIndex, next.tabIndex] = [-1, 0];
    next.focus();
  });
}

function addRow(section, number) {
  const template = section.querySelector("template");
  const numbers = [...section.querySelectorAll(".row")].map((row) => Number(row.dataset.row.split("-")[1]));
  number ??= Math.max(-1, ...numbers) + 1;
  const row = template.content.firstElementChild.cloneNode(true);
  for (const element of [row, ...row.querySelectorAll("*")]) {
    for (const name of ["id", "name", "for", "aria-describedby", "data-row"]) {
      if (element.hasAttribute(name)) element.setAttribute(name, element.getAttribute(name).replace("#", number));
    }
  }
  template.before(row);
  return row;
}

function editRows(event) {
  const section = event.target.closest(".rows");
  if (event.target.name === "more") {
    event.preventDefault();
    addRow(section).querySelector("[name]").focus();
    showWhatApplies();
  } else if (event.target.matches("[data-remove]")) {
    event.target.closest(".row").remove();
    section.querySelector("[name=more]").focus();
    changed(section);
  }
}

// Whatever holds a value stays in view, so nothing hidden can act or be refused.
function showWhatApplies() {
  const chosen = {};
  for (const { name, value } of controls()) (chosen[withoutRowNumber(name)] ??= []).push(value.trim());
  chosen.model[0] ||= "linear";
  chosen.kind[0] ||= "bootstrap";
  const hasTimes = (text) => /^(survival::)?Surv\s*\(/.test(text);
  if (hasTimes(chosen.formula[0])) chosen.model = ["cox"];
  if (chosen["models-formula"]?.some(hasTimes)) chosen.model.push("cox");
  chosen.model.push(...(chosen["models-model"] ?? []));
  const isMet = ([name, allowed]) => chosen[name]?.some((value) => allowed.includes(value) || (value && allowed.includes("*")));
  const applies = (key) => rules[key]?.some((needs) => Object.entries(needs).every(isMet)) ?? true;
  for (const control of controls()) {
    const key = withoutRowNumber(control.name);
    control.closest(".field").hidden = !(applies(key) || control.value || control === document.activeElement);
    for (const option of control.options ?? []) {
      option.hidden = option.disabled = !(option.selected || applies(`${key}=${option.value}`));
    }
  }
  for (const fold of form.querySelectorAll("details")) fold.hidden = !fold.querySelector(".rows, .field:not([hidden])");
}

// The server has escaped whatever the user typed.
function parse(html) {
  return new DOMParser().parseFromString(html, "text/html").getElementById("fault");
}

function mark(fault) {
  const verdict = document.getElementById("verdict");
  verdict.replaceChildren();
  document.getElementById("fault")?.remove();
  for (const control of form.querySelectorAll("[aria-invalid]")) control.removeAttribute("aria-invalid");
  if (!fault) return null;
  const control = controls().find(({ name }) => name === fault.dataset.control);
  control?.setAttribute("aria-invalid", "true");
  if (control && control !== formula) {
    unfold(control);
    control.closest(".field").after(fault);
  } else {
    verdict.append(fault);
  }
  return control ?? formula;
}

// A proxy answers from 502 to 504 for a service that it cannot reach.
async function check() {
  const body = new URLSearchParams(new FormData(form));
  try {
    const answer = await fetch(form.dataset.check, { method: "POST", body });
    return { reached: ![502, 503, 504].includes(answer.status), fault: answer.ok ? parse(await answer.text()) : null };
  } catch {
    return { reached: false, fault: null };
  }
}

function isUnfinished(fault) {
  const control = form.elements[fault.dataset.control];
  return control === formula ? /^[^~]*$|[~+*:]\s*$/.test(formula.value) : control?.value === "";
}

let latest = 0;

async function checkWhileTyping() {
  const mine = ++latest;
  await new Promise((resume) => setTimeout(resume, 600));
  if (mine !== latest) return;
  remember();
  const { reached, fault } = await check();
  if (reached) unreached.hidden = true;
  if (mine === latest) mark(fault && !isUnfinished(fault) ? fault : null);
}

// A refusal then leaves no page in the history that Back could show only by sending the form again.
async function checkThenSend(event) {
  event.preventDefault();
  const mine = ++latest;
  remember();
  unreached.hidden = true;
  const { reached, fault } = await check();
  unreached.hidden = reached;
  if (!reached) return unreached.scrollIntoView({ block: "center" });
  if (!fault) return form.submit();
  if (mine !== latest) return;
  mark(fault).focus();
  fault.scrollIntoView({ block: "nearest" });
}

// The browser keeps no page, and would not bring back the rows that were added.
function remember() {
  history.replaceState({ typed: controls().map(({ name, value }) => [name, value]) }, "");
}

function restore(typed) {
  for (const row of form.querySelectorAll(".row")) row.remove();
  for (const [name, value] of typed) {
    const [section, number] = name.split("-");
    if (number && !form.elements[name]) addRow(document.getElementById(section), number);
    const control = form.elements[name];
    if (!control) continue;
    if (control.options && ![...control.options].some((option) => option.value === value)) control.add(new Option(value));
    if (value && control.value !== value) unfold(control);
    control.value = value;
  }
}

if (history.state?.typed) restore(history.state.typed);
formula.setSelectionRange(formula.value.length, formula.value.length);
offerColumns(form.querySelector(".chips"));
showWhatApplies();
form.addEventListener("click", editRows);
form.addEventListener("input", showWhatApplies);
form.addEventListener("input", checkWhileTyping);
form.addEventListener("submit", checkThenSend);
