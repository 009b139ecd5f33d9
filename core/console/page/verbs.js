// A button for each thing that the console says may be done to a move now. The page knows no gate.

import {movePath} from './api.js';
import {confirmed, withdrawQuestion} from './confirm.js';
import {button, el, show} from './dom.js';

/**
 * @typedef {object} Verb
 * @property {string} label
 * @property {string} look
 * @property {string} [path] Below the move's. Without one, it is a resolution.
 * @property {(view: View) => string} [warning] For what cannot be undone, if the console names no loss.
 * @property {boolean} [isLastResort]
 */

/** @param {View} view */
function warningOfAbort(view) {
  if (view.staging) return `The copy that was sent ahead to ${view.staging.target} is dropped.`;
  return `The instance goes back to ${view.source} with every write. This move cannot be taken up again.`;
}

/** @param {View} view */
function warningOfOpen(view) {
  return `The app starts on ${view.target}. After that there is no way back but a new move.`;
}

/** @type {Record<string, Verb>} */
const verbs = {
  seal: {label: 'Seal', look: 'primary', path: 'offline/seal'},
  flip: {label: 'Flip', look: 'primary', path: 'offline/flip'},
  open: {label: 'Open', look: 'primary', path: 'offline/open', warning: warningOfOpen},
  finish: {label: 'Finish', look: 'primary', path: 'offline/finish'},
  abort: {label: 'Abort', look: 'danger', path: 'abort', warning: warningOfAbort},
  retry: {label: 'Retry', look: 'primary'},
  accept_difference: {label: 'Accept the difference', look: 'danger'},
  target_lost: {label: 'Declare the target lost', look: 'danger', isLastResort: true},
  source_lost: {label: 'Declare the source lost', look: 'danger', isLastResort: true},
};

export class Verbs {
  /** @param {(path: string, body?: object) => Promise<void>} give */
  constructor(give) {
    this.give = give;
    this.usual = el('div', {class: 'row'});
    this.lastResorts = el('div', {class: 'row'});
    this.folded =
        el('details', {hidden: ''}, el('summary', {}, 'If a box is gone for good'), this.lastResorts);
    this.node = el('div', {id: 'verbs'}, this.usual, this.folded);
    /** @type {View|null} */
    this.view = null;
    /** @type {Choice[]} */
    this.choices = [];
    /** @type {{name: string, move: string|null, state: string}|null} */
    this.asking = null;
  }

  /**
   * @param {View} view
   * @param {Choice[]} choices
   */
  update(view, choices) {
    this.view = view;
    this.choices = choices.filter(choice => choice.name in verbs);
    /** @param {boolean} isLastResort */
    const buttons = isLastResort =>
        this.choices.map(choice => choice.name)
            .filter(name => Boolean(verbs[name].isLastResort) === isLastResort)
            .map(name => button(name, verbs[name].label, verbs[name].look, () => this.choose(name)));
    show(this.usual, ...buttons(false));
    show(this.lastResorts, ...buttons(true));
    this.folded.hidden = !this.lastResorts.hasChildNodes();

    const asking = this.asking;
    if (!asking) return;
    const choice = this.choices.find(each => each.name === asking.name);
    // What would be lost depends on the state.
    if (!choice || asking.move !== view.id || (choice.loss && asking.state !== view.state))
      withdrawQuestion();
  }

  /** @param {string} name */
  async choose(name) {
    const view = this.view;
    const choice = this.choices.find(each => each.name === name);
    if (!view || !choice) return;
    const verb = verbs[name];
    const warning = choice.loss ? `If you go ahead, ${choice.loss}.` : verb.warning && verb.warning(view);
    if (warning) {
      this.asking = {name, move: view.id, state: view.state};
      const goesAhead = await confirmed(verb.label, view.host, el('p', {}, warning));
      this.asking = null;
      if (!goesAhead) return;
    }
    const body = verb.path ? undefined : {resolution: name, yes: choice.loss !== ''};
    await this.give(`${movePath(view.host)}/${verb.path || 'resolve'}`, body);
  }
}
