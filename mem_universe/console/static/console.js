// Conveniences only: every page works without this script.

for (const button of document.querySelectorAll("[data-copy]")) {
  button.hidden = false;
  button.addEventListener("click", async () => {
    const text = button.previousElementSibling;
    try {
      await navigator.clipboard.writeText(text.textContent);
      button.textContent = "Copied";
    } catch {
      // A page served without TLS has no clipboard.
      getSelection().selectAllChildren(text);
      button.textContent = "Selected";
    }
    setTimeout(() => (button.textContent = "Copy"), 2000);
  });
}

let unsaved = false;
addEventListener("input", (event) => (unsaved ||= Boolean(event.target.closest(".editing"))));
addEventListener("beforeunload", (event) => unsaved && event.preventDefault());
addEventListener("submit", (event) => {
  const question = event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
  else if (event.target.matches(".editing")) unsaved = false;
});

addEventListener("keydown", (event) => {
  const field = event.target.closest("input, textarea, select");
  if (event.isComposing) return;
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && field?.matches("textarea")) {
    field.form.querySelector("button.primary")?.click();
  } else if (event.key === "/" && !field && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    const box = document.querySelector("input[type=search]");
    if (box) box.select();
    else document.querySelector("header nav a[href$='/search']")?.click();
  }
});
