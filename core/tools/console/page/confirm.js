// The dialog that asks the operator to confirm an action that cannot be undone.

import {button, byId, el} from './dom.js';

/**
 * Whether the operator went ahead. Cancel has the focus, so that a key pressed twice confirms nothing.
 * @param {string} label What the button says.
 * @param {string} host
 * @param {Child[]} consequences
 * @returns {Promise<boolean>}
 */
export function confirmed(label, host, ...consequences) {
  const dialog = el('dialog', {id: 'question', 'aria-labelledby': 'asked'});
  const cancel = button('cancel', 'Cancel', '', () => dialog.close());
  const goAhead = button('go-ahead', label, 'danger', () => dialog.close('yes'));
  cancel.autofocus = true;
  dialog.append(el('h2', {id: 'asked'}, `${label}: ${host}`), el('div', {}, ...consequences));
  dialog.append(el('div', {class: 'row'}, cancel, goAhead));
  byId('main').append(dialog);
  dialog.showModal();
  return new Promise(resolve => dialog.addEventListener('close', () => {
    dialog.remove();
    resolve(dialog.returnValue === 'yes');
  }));
}

/** Cancels the open question, if there is one. */
export function withdrawQuestion() {
  const dialog = document.getElementById('question');
  if (dialog instanceof HTMLDialogElement) dialog.close();
}
