function sortByColumn(header) {
  const body = header.closest("table").tBodies[0];
  const column = header.cellIndex;
  const isNumber = header.classList.contains("number");
  const descending = header.ariaSort ? header.ariaSort === "ascending" : isNumber;
  const compare = isNumber
    ? (a, b) => a.dataset.value - b.dataset.value
    : (a, b) => a.textContent.localeCompare(b.textContent, undefined, { numeric: true });

  const rows = [...body.rows];
  rows.sort((a, b) => (descending ? -1 : 1) * compare(a.cells[column], b.cells[column]));
  rows.forEach((row) => body.append(row));
  for (const cell of header.parentNode.cells) cell.ariaSort = null;
  header.ariaSort = descending ? "descending" : "ascending";
}

function highlightMatches(query) {
  for (const point of document.querySelectorAll(".map circle")) {
    const isMatch = query !== "" && point.textContent.toLowerCase().includes(query.toLowerCase());
    point.classList.toggle("match", isMatch);
  }
}

for (const header of document.querySelectorAll(".sortable th")) {
  header.addEventListener("click", () => sortByColumn(header));
}
document.querySelector("#maps input").addEventListener("input", (event) => {
  highlightMatches(event.target.value.trim());
});
