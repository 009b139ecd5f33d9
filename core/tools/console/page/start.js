// Starting a move. A button appears only for a mode whose dry run finds no blocker.

import {ask, isOutage, movePath, sentenceOf} from './api.js';
import {confirmed, withdrawQuestion} from './confirm.js';
import {leftBehind, stubs, titled} from './details.js';
import {button, el, quoted, show} from './dom.js';
import {size, textOf} from './format.js';

// A dry run may walk the instance's directory, so it is repeated less often than the rest.
const planLifetime = 15000;

const modes = {
  live: {
    label: 'Move live',
    path: '',
    warning:
        'It is copied while it serves, and then pauses. If it is healthy there, the move commits by itself.',
  },
  offline: {
    label: 'Move offline',
    path: '/offline',
    warning: 'The app stops now, and stays down until you have given each step up to Open, or Abort.',
  },
};

export class Starter {
  /**
   * @param {string} host
   * @param {(path: string, body?: object) => Promise<void>} give
   */
  constructor(host, give) {
    this.host = host;
    this.give = give;
    this.target = el('select', {id: 'target'});
    this.offers = el('div', {id: 'offers'});
    const chooser = el('p', {class: 'row'}, el('label', {for: 'target'
                       }, 'Move to'), this.target);
    this.node = el('div', {hidden: ''}, chooser, this.offers);
    /** @type {{live: Plan, offline: Plan}|null} */
    this.plans = null;
    this.plannedAt = 0;
    this.holder = '';
    this.target.addEventListener('change', () => {
      show(this.offers, this.target.value !== '' && el('p', {class: 'dim'}, 'Checking both boxes…'));
      this.plan();
    });
  }

  /** @param {View} view */
  async update(view) {
    if (view.id) {
      if (!this.node.hidden) withdrawQuestion();
      this.node.hidden = true;
      this.target.value = '';
      this.plannedAt = 0;
      show(this.offers);
      return;
    }
    // A whole move may have come and gone between two updates.
    if (view.holder !== this.holder) {
      withdrawQuestion();
      this.node.hidden = true;
      show(this.offers);
    } else if (Date.now() - this.plannedAt < planLifetime) {
      return;
    }
    /** @type {Box[]} */
    const boxes = await ask('GET', 'boxes');
    this.holder = view.holder;
    const chosen = this.target.value;
    const others = boxes.filter(box => box.box !== view.holder);
    const options = others.map(box => el('option', {value: box.box}, `${box.box}, in ${box.region}`));
    show(
        this.target, el('option', {value: ''}, others.length > 0 ? 'Choose a box' : 'There is no other box'),
        ...options);
    this.target.value = others.some(box => box.box === chosen) ? chosen : '';
    this.node.hidden = false;
    // A dry run can take many seconds, and must not hold up the rest of the pane.
    this.plan();
  }

  async plan() {
    const box = this.target.value;
    this.plannedAt = Date.now();
    /** @param {Mode} mode */
    const planOf = mode => ask('POST', `${movePath(this.host)}${modes[mode].path}/plan`, {box});
    try {
      const [live, offline] = box ? await Promise.all([planOf('live'), planOf('offline')]) : [];
      if (box !== this.target.value) return;
      this.plans = box ? {live, offline} : null;
      show(this.offers, ...box ? this.offersFor(live, offline) : []);
    } catch (error) {
      if (box !== this.target.value) return;
      // The next update shows that the outage is over, and then plans again.
      if (isOutage(error)) this.plannedAt = 0;
      show(this.offers, el('p', {class: 'bad'}, `The dry run failed: ${sentenceOf(error)}.`));
    }
  }

  /**
   * @param {Plan} live
   * @param {Plan} offline
   */
  offersFor(live, offline) {
    const stage = () => this.give(`${movePath(this.host)}/offline/stage`, {box: this.target.value});
    const buttons = [
      live.ok && button('start-live', modes.live.label, 'primary', () => this.start('live')),
      offline.ok && button('start-offline', modes.offline.label, '', () => this.start('offline')),
      offline.ok && button('stage', 'Copy ahead', '', stage),
    ];
    const blockers = new Set([...live.blockers, ...offline.blockers].map(blocker => textOf(blocker.error)));
    const reasons = [...blockers].map(blocker => el('li', {}, quoted(blocker)));
    return [
      el('div', {class: 'row'}, ...buttons), reasons.length > 0 && el('ul', {class: 'warn'}, ...reasons)
    ];
  }

  /** @param {Mode} mode */
  async start(mode) {
    if (!this.plans) return;
    const box = this.target.value;
    const plan = this.plans[mode];
    const {label, path, warning} = modes[mode];
    const what =
        el('p', {}, `To ${box}${plan.bytes > 0 ? `, with about ${size(plan.bytes)}` : ''}. ${warning}`);
    const notes =
        plan.notes.length > 0 && el('ul', {}, ...plan.notes.map(note => el('li', {}, quoted(note))));
    const details = [
      ...titled('Notes', notes), ...titled('Stubs', stubs(plan.stubs)),
      ...titled('What stays behind', leftBehind(plan.left))
    ];
    if (await confirmed(label, this.host, what, ...details)) {
      await this.give(`${movePath(this.host)}${path}`, {box});
    }
  }
}
