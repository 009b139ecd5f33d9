// The form that trades a token for a session.

import {isTurnedAway, logIn, sentenceOf} from './api.js';
import {el, show} from './dom.js';

/**
 * @param {string} notice
 * @param {() => void} entered
 */
export function loginForm(notice, entered) {
  const token = el('input', {id: 'token', type: 'password', required: '', autofocus: ''});
  const answer = el('p', {id: 'answer', class: 'bad', role: 'alert'}, notice);
  const command = el('code', {}, 'rehome token create NAME --role operator');
  const form = el('form', {class: 'login'}, el('h1', {}, 'Log in'));
  form.append(el('label', {for: 'token'
              }, 'An operator’s token'), token);
  form.append(
      el('button', {class: 'primary'}, 'Log in'), answer, el('p', {class: 'dim'}, command, ' makes one.'));
  form.addEventListener('submit', async event => {
    event.preventDefault();
    try {
      await logIn(token.value.trim());
      entered();
    } catch (error) {
      const why =
          isTurnedAway(error) ? 'that is not an operator’s token, or it is revoked' : sentenceOf(error);
      show(answer, `Not logged in: ${why}.`);
      token.select();
    }
  });
  return form;
}
