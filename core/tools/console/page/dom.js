// Making and replacing elements. A string only ever becomes a text node, never markup.

import {textOf} from './format.js';

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string>} attributes
 * @param {Child[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function el(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  for (const child of children) {
    if (child) element.append(child);
  }
  return element;
}

/** @param {string} id */
export function byId(id) {
  const element = document.getElementById(id);
  if (!element) throw new Error(`the page has no ${id}`);
  return element;
}

/**
 * Isolates untrusted text, so that its bidirectional controls cannot reorder the text around it.
 * @param {Bytes} words
 */
export function quoted(words) {
  return words !== '' && el('bdi', {}, textOf(words));
}

/**
 * @param {string} word
 * @param {Tone} tone
 */
export function badge(word, tone) {
  return el('span', {class: `badge ${tone}`}, word);
}

/**
 * The second click of a double click does nothing, since by then another button may be in this one's place.
 * @param {string} id
 * @param {string} label
 * @param {string} look
 * @param {() => unknown} action
 */
export function button(id, label, look, action) {
  const made = el('button', {id, type: 'button', class: look}, label);
  made.addEventListener('click', event => event.detail > 1 || action());
  return made;
}

/**
 * @param {string[]} columns
 * @param {Child[][]} rows
 */
export function table(columns, rows) {
  /** @param {Child[]} cells */
  const row = cells => el('tr', {}, ...cells.map((cell, at) => el('td', {'data-column': columns[at]}, cell)));
  const head = el('tr', {}, ...columns.map(column => el('th', {scope: 'col'}, column)));
  return el('table', {}, el('thead', {}, head), el('tbody', {}, ...rows.map(row)));
}

/**
 * Leaves out each name that has no value.
 * @param {Record<string, Child>} values
 */
export function facts(values) {
  const pairs = Object.entries(values).filter(([, value]) => value);
  return el('dl', {}, ...pairs.flatMap(([name, value]) => [el('dt', {}, name), el('dd', {}, value)]));
}

/**
 * Whether two nodes are elements that differ at most in their content. Buttons have handlers, so they never
 * are.
 * @param {Node} present
 * @param {Node} wanted
 */
function haveSameShell(present, wanted) {
  // What the operator has unfolded stays so.
  if (present instanceof HTMLDetailsElement && wanted instanceof HTMLDetailsElement)
    wanted.open = present.open;
  return present instanceof Element && !(present instanceof HTMLButtonElement) &&
      present.cloneNode().isEqualNode(wanted.cloneNode());
}

/**
 * @param {Node} parent
 * @param {ChildNode[]} wanted
 */
function update(parent, wanted) {
  wanted.forEach((node, at) => {
    const present = parent.childNodes[at];
    if (!present) {
      parent.appendChild(node);
    } else if (haveSameShell(present, node)) {
      update(present, [...node.childNodes]);
    } else if (!present.isEqualNode(node)) {
      present.replaceWith(node);
    }
  });
  for (const extra of [...parent.childNodes].slice(wanted.length)) extra.remove();
}

/**
 * Gives an element new content. Whatever is unchanged stays, at any depth, so that a click, a selection and
 * the keyboard's focus survive an update. Two equal buttons must therefore have equivalent event handlers.
 * @param {HTMLElement} parent
 * @param {Child[]} children
 */
export function show(parent, ...children) {
  const focused = document.activeElement;
  update(parent, [...el('div', {}, ...children).childNodes]);
  if (!focused || focused.isConnected) return;
  const successor = document.getElementById(focused.id) || document.querySelector('h1');
  if (successor) successor.focus({preventScroll: true});
}
