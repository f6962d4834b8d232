"use strict";
// A scrolling list of rows of code. All of the shader's text reaches the page as text nodes, never as markup.

const TOKEN = new RegExp([
  /(?<comment>\/\/.*|^;.*)/,
  /(?<value>%[\p{L}\p{N}_][\p{L}\p{N}_.]*)/u,
  /(?<keyword>@\w+|\bOp[A-Z]\w+|(?<=^\s*%.* = )[a-z_]+\b)/,
  /(?<word>\b(?:fn|let|var|const|override|struct|alias|enable|if|else|for|while|loop|continuing|switch|case|default|break|break_if|continue|discard|return|yield|next|store|call|builtin)\b)/,
  /(?<type>\$\w+|\b(?:[iuf](?:8|16|32|64)|bool|vec[234][iufh]?|mat[234]x[234][fh]?|array|atomic|ptr|texture_\w+|sampler(?:_comparison)?)\b)/,
  /(?<number>\b(?:\d[\w.]*|true|false)\b)/,
].map((part) => part.source).join("|"), "gu");
const LONGEST_COLOURED = 500;

// Rows are built a chunk at a time, once they come near the view. A short list is built whole, so that
// the browser's own search finds all of it.
const CHUNK_ROWS = 64;
const SHORT_LIST_ROWS = 512;
const ROW_HEIGHT = 18; // In pixels, as in the style sheet. A chunk that is not built yet assumes no wrapping.

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function coloured(text) {
  const made = element("span", "text");
  made.style.setProperty("--indent", text.search(/\S|$/));
  let end = 0;
  for (const found of text.length > LONGEST_COLOURED ? [] : text.matchAll(TOKEN)) {
    const kind = Object.keys(found.groups).find((name) => found.groups[name]);
    made.append(text.slice(end, found.index), element("span", kind === "word" ? "keyword" : kind, found[0]));
    end = found.index + found[0].length;
  }
  made.append(text.slice(end));
  return made;
}

class Pane {
  // `build(row)` makes a row's element. A row is any object, and is known by its identity.
  constructor(view, build) {
    this.view = view;
    this.build = build;
    this.rows = [];
    this.elements = new Map(); // Of the rows that are built.
    this.rowsOfElements = new WeakMap();
    this.observer = new IntersectionObserver(
      (entries) => entries.forEach((entry) => entry.isIntersecting && this.fill(entry.target)),
      { root: view, rootMargin: "600px 0px" },
    );
  }

  // Replaces the rows. If `anchor` is among both the old and the new ones, it stays where it is on the screen.
  show(rows, anchor) {
    const anchorTop = this.elements.get(anchor)?.offsetTop - this.view.scrollTop;
    this.rows = rows;
    this.elements.clear();
    this.observer.disconnect();
    const chunks = document.createDocumentFragment();
    for (let start = 0; start < rows.length; start += CHUNK_ROWS) {
      const chunk = element("div", "chunk");
      chunk.dataset.start = start;
      chunk.style.height = `${Math.min(CHUNK_ROWS, rows.length - start) * ROW_HEIGHT}px`;
      chunks.append(chunk);
      if (rows.length <= SHORT_LIST_ROWS) this.fill(chunk);
      else this.observer.observe(chunk);
    }
    this.view.replaceChildren(chunks);
    if (Number.isFinite(anchorTop)) this.scrollTo(anchor, anchorTop);
  }

  fill(chunk) {
    if (!chunk || chunk.firstChild) return;
    this.observer.unobserve(chunk);
    const start = Number(chunk.dataset.start);
    for (const row of this.rows.slice(start, start + CHUNK_ROWS)) {
      const made = this.build(row);
      this.elements.set(row, made);
      this.rowsOfElements.set(made, row);
      chunk.append(made);
    }
    chunk.style.height = "";
  }

  // Builds the row if need be, and the chunks on both sides, which would otherwise shift it as they appear.
  elementOf(row) {
    const index = this.rows.indexOf(row);
    if (index < 0) return undefined;
    const chunk = Math.floor(index / CHUNK_ROWS);
    for (const near of [chunk - 1, chunk, chunk + 1]) this.fill(this.view.children[near]);
    return this.elements.get(row);
  }

  rowAt(target) {
    return this.rowsOfElements.get(target.closest(".row"));
  }

  // Puts the row this many pixels below the top of the view.
  scrollTo(row, top = this.view.clientHeight / 4) {
    const made = this.elementOf(row);
    if (made) this.view.scrollTop = made.offsetTop - top;
  }

  scrollIntoView(row) {
    this.elementOf(row)?.scrollIntoView({ block: "nearest" });
  }

  topRow() {
    const top = this.view.scrollTop;
    return this.rows.find((row) => this.elements.get(row)?.offsetTop >= top);
  }

  // Gives a class to exactly those of the built rows that pass the test.
  mark(className, test) {
    for (const [row, made] of this.elements) made.classList.toggle(className, test(row));
  }
}
