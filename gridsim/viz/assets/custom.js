// Solara would typeset any label that has two dollar signs as mathematics.
window.solara = { ...window.solara, renderKatex() {} };
