"use strict";
const form = document.getElementById("filters");
const words = document.getElementById("words");
const theme = document.getElementById("theme");
const grid = document.getElementById("grid");
const cells = [...grid.querySelectorAll(".cell")];

function filter() {
  const wanted = words.value.toLowerCase().split(/\s+/).filter(Boolean);
  const tones = new FormData(form).getAll("tone");
  const rows = new Set();
  const columns = new Set();
  for (const cell of cells) {
    const text = cell.dataset.words.toLowerCase();
    const shown = tones.includes(cell.dataset.tone) && wanted.every((word) => text.includes(word));
    cell.classList.toggle("filtered", !shown);
    if (shown) {
      rows.add(cell.closest("tr"));
      columns.add(cell.parentElement.cellIndex);
    }
  }
  [...grid.rows].forEach((row, number) => {
    row.hidden = number > 0 && !rows.has(row);
    [...row.cells].forEach((place, index) => (place.hidden = index > 0 && !columns.has(index)));
  });
  document.getElementById("nothing").hidden = rows.size > 0;
}

function markChosen() {
  for (const cell of cells) cell.ariaCurrent = cell.hash === location.hash ? "true" : null;
}

// The address can preset the controls, as in page.html?theme=dark&filter=conflict.
const preset = new URLSearchParams(location.search);
words.value = preset.get("filter") ?? "";
theme.value = preset.get("theme") ?? "";

function update() {
  document.documentElement.dataset.theme = theme.value;
  filter();
}

form.hidden = false;
form.addEventListener("input", update);
form.addEventListener("submit", (event) => event.preventDefault());
addEventListener("hashchange", markChosen);
update();
markChosen();
