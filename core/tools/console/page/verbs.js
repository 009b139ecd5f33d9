// A button for each action that the console currently allows on a move. The page evaluates no gate itself.

import {movePath} from './api.js';
import {confirmed, withdrawQuestion} from './confirm.js';
import {button, el, show} from './dom.js';
import {moment} from './format.js';

/**
 * @typedef {object} Verb
 * @property {string} label
 * @property {string} look
 * @property {(view: View) => string} [warning] For an irreversible action, if the console names no loss.
 * @property {boolean} [isLastResort]
 */

/** @param {View} view */
function warningOfAbort(view) {
  if (view.staging) return `The copy that was sent ahead to ${view.staging.target} is dropped.`;
  if (view.source && view.lost.includes(view.source)) {
    return `${view.source} is the holder again. It is lost, so nothing serves the instance until it is back.`;
  }
  return `The instance goes back to ${view.source} with every write. This move cannot be taken up again.`;
}

/** @param {View} view */
function warningOfOpen(view) {
  const copy =
      view.copied_at ? `, with the standby copy of ${moment(view.copied_at)} and no later write` : '';
  return `The app starts on ${view.target}${copy}. After that there is no way back but a new move.`;
}

/** @type {Record<string, Verb>} */
const verbs = {
  seal: {label: 'Seal', look: 'primary'},
  flip: {label: 'Flip', look: 'primary'},
  open: {label: 'Open', look: 'primary', warning: warningOfOpen},
  finish: {label: 'Finish', look: 'primary'},
  abort: {label: 'Abort', look: 'danger', warning: warningOfAbort},
  retry: {label: 'Retry', look: 'primary'},
  accept_difference: {label: 'Accept the difference', look: 'danger'},
  serve_sealed: {label: 'Serve the sealed copy', look: 'danger'},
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
    this.askedMark = '';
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
    if (this.askedMark && !choices.some(choice => choice.mark === this.askedMark)) withdrawQuestion();
  }

  /** @param {string} name */
  async choose(name) {
    const view = this.view;
    const choice = this.choices.find(each => each.name === name);
    if (!view || !choice) return;
    const verb = verbs[name];
    const warning = choice.loss ? `If you go ahead, ${choice.loss}.` : verb.warning && verb.warning(view);
    if (warning) {
      this.askedMark = choice.mark;
      const goesAhead = await confirmed(verb.label, view.host, el('p', {}, warning));
      this.askedMark = '';
      if (!goesAhead) return;
    }
    await this.give(`${movePath(view.host)}/choices`, {name, mark: choice.mark});
  }
}
