// A button for each action that the console currently allows on a move. The page evaluates no gate itself.

import {movePath} from './api.js';
import {confirmed, withdrawQuestion} from './confirm.js';
import {button, el, show} from './dom.js';
import {counted, moment, textOf} from './format.js';
import {isAsleep} from './health.js';

/**
 * @typedef {object} Verb
 * @property {string} label
 * @property {string} look
 * @property {(view: View) => string} [effect] What it does, for the button's second line.
 * @property {(view: View, app: Instance) => string} [warning] What to confirm, if the console names no loss.
 * @property {boolean} [isLastResort]
 */

/** @param {View} view */
function warningOfAbort(view) {
  if (view.staging) return `The copy that was sent ahead to ${view.staging.target} is dropped.`;
  if (view.from_eviction) return `The instance stays evicted, and ${view.source} is its holder again.`;
  if (view.source && view.lost.includes(view.source)) {
    return `${view.source} is the holder again. It is lost, so nothing serves the instance until it is back.`;
  }
  return `The instance goes back to ${view.source} with every write. This move cannot be taken up again.`;
}

/** @param {View} view */
function warningOfOpen(view) {
  const copy = view.copied_at && !view.from_eviction ?
      `, with the standby copy of ${moment(view.copied_at)} and no later write` :
      '';
  return `The app starts on ${view.target}${copy}. After that there is no way back but a new move.`;
}

/**
 * Returns a warning if the app has trouble on the box where a finished move would leave it, and otherwise ''.
 * @param {View} view
 * @param {Instance} app
 */
function warningOfFinish(view, app) {
  if (view.holder !== view.target || app.wanted !== 'running') return '';
  const advice = 'Finish does not mend that. It closes the move, and only then can you move the app back.';
  if (app.health !== 'healthy' && !isAsleep(app)) {
    const reason = app.reason === '' ? '' : `: ${textOf(app.reason)}`;
    return `The app is ${app.health} on ${view.target}${reason}. ${advice}`;
  }
  return app.restarts > 0 ?
      `The app has had ${counted(app.restarts, 'restart')} on ${view.target}. ${advice}` :
      '';
}

/** @param {View} view */
function effectOfFinish(view) {
  if (view.state === 'open')
    return `Step 1 of 2. ${view.source} lets go of the instance, and keeps its parked copy.`;
  if (view.state === 'finishing') return `Step 2 of 2. ${view.source} has let go, so this closes the move.`;
  return 'Closes the aborted move, so that another can start.';
}

/** @param {View} view */
function effectOfAbort(view) {
  return view.staging ? 'Drops the copy that was sent ahead.' : `Takes the app back to ${view.source}.`;
}

/** @type {Record<string, Verb>} */
const verbs = {
  seal: {
    label: 'Seal',
    look: 'primary',
    effect: view => `Sends the stopped app’s data from ${view.source}, with a record to check it by.`,
  },
  flip: {
    label: 'Flip',
    look: 'primary',
    effect: view => `Hands the instance to ${view.target}, which checks the data. The app stays stopped.`,
  },
  open: {
    label: 'Open',
    look: 'primary',
    effect: view => `Starts the app on ${view.target}. After this there is no abort.`,
    warning: warningOfOpen,
  },
  finish: {label: 'Finish', look: 'primary', effect: effectOfFinish, warning: warningOfFinish},
  abort: {label: 'Abort', look: 'danger', effect: effectOfAbort, warning: warningOfAbort},
  retry: {label: 'Retry', look: 'primary', effect: () => 'Runs the stuck step again, and loses nothing.'},
  accept_difference: {label: 'Accept the difference', look: 'danger'},
  serve_sealed: {label: 'Serve the sealed copy', look: 'danger'},
  target_lost: {label: 'Declare the target lost', look: 'danger', isLastResort: true},
  source_lost: {label: 'Declare the source lost', look: 'danger', isLastResort: true},
};

export class Verbs {
  /** @param {(path: string, body?: object) => Promise<void>} give */
  constructor(give) {
    this.give = give;
    this.usual = el('div', {class: 'steps'});
    this.lastResorts = el('div', {class: 'row'});
    this.folded =
        el('details', {hidden: ''}, el('summary', {}, 'If a box is gone for good'), this.lastResorts);
    this.node = el('div', {id: 'verbs'}, this.usual, this.folded);
    /** @type {Details|null} */
    this.details = null;
    /** @type {Choice[]} */
    this.choices = [];
    this.askedMark = '';
  }

  /**
   * @param {string} name
   * @param {Details} details
   */
  buttonFor(name, {view, status}) {
    const {label, look, effect} = verbs[name];
    const isRisky = name === 'finish' && warningOfFinish(view, status) !== '';
    const made = button(name, '', isRisky ? 'danger' : look, () => this.choose(name));
    made.append(el('span', {class: 'label'}, label));
    const isWell = status.health === 'healthy' || isAsleep(status);
    const trouble = `The app ${isWell ? 'has had' : 'has'} trouble on ${view.target}. `;
    if (effect) made.append(el('small', {}, isRisky && trouble, effect(view)));
    return made;
  }

  /**
   * @param {Details} details
   * @param {Choice[]} choices
   */
  update(details, choices) {
    this.details = details;
    this.choices = choices.filter(choice => choice.name in verbs);
    /** @param {boolean} isLastResort */
    const buttons = isLastResort => this.choices.map(choice => choice.name)
                                        .filter(name => Boolean(verbs[name].isLastResort) === isLastResort)
                                        .map(name => this.buttonFor(name, details));
    show(this.usual, ...buttons(false));
    show(this.lastResorts, ...buttons(true));
    this.folded.hidden = !this.lastResorts.hasChildNodes();
    if (this.askedMark && !choices.some(choice => choice.mark === this.askedMark)) withdrawQuestion();
  }

  /** @param {string} name */
  async choose(name) {
    const choice = this.choices.find(each => each.name === name);
    if (!this.details || !choice) return;
    const {view, status} = this.details;
    const verb = verbs[name];
    const warning =
        choice.loss ? `If you go ahead, ${choice.loss}.` : verb.warning && verb.warning(view, status);
    if (warning) {
      this.askedMark = choice.mark;
      const goesAhead = await confirmed(verb.label, view.host, el('p', {}, warning));
      this.askedMark = '';
      if (!goesAhead) return;
    }
    await this.give(`${movePath(view.host)}/choices`, {name, mark: choice.mark});
  }
}
