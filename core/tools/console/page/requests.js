// Sends a pane's requests for changes, one at a time, and shows why one was refused.

import {ask, isOutage, sentenceOf} from './api.js';
import {byId, el, show} from './dom.js';

const noticeLifetime = 10000;

export class Requests {
  /**
   * @param {HTMLElement} heading Gets the focus, since the button that had it is about to be removed.
   * @param {() => void} hurry
   */
  constructor(heading, hurry) {
    this.heading = heading;
    this.hurry = hurry;
    this.node = el('div', {id: 'answer', role: 'alert'});
    // From a click until the pane shows what came of it, its buttons are out of date, and clicks are ignored.
    this.isBusy = false;
    this.isSending = false;
    this.answers = 0;
    this.hasOutage = false;
    /** @type {string|null} */
    this.subject = null;
    this.noticeEnds = Infinity;
  }

  /**
   * @param {string} path
   * @param {object} [body]
   */
  async send(path, body) {
    if (this.isBusy) return;
    this.isBusy = this.isSending = true;
    byId('main').classList.add('sending');
    this.hasOutage = false;
    this.noticeEnds = Infinity;
    show(this.node);
    this.heading.focus({preventScroll: true});
    try {
      await ask('POST', path, body);
    } catch (error) {
      this.hasOutage = isOutage(error);
      show(this.node, el('p', {class: 'bad'}, `Not done: ${sentenceOf(error)}.`));
      this.node.scrollIntoView({block: 'nearest'});
    }
    this.isSending = false;
    byId('main').classList.remove('sending');
    this.subject = null;
    ++this.answers;
    this.hurry();
  }

  /**
   * Runs `read`, and returns its result, or null if a request was answered meanwhile and so outdated it.
   * @template T
   * @param {() => Promise<T>} read
   * @returns {Promise<T|null>}
   */
  async current(read) {
    const before = this.answers;
    try {
      const result = await read();
      return before === this.answers ? result : null;
    } finally {
      if (before === this.answers) this.isBusy = this.isSending;
    }
  }

  /**
   * Call it after each successful read. A refusal stays until what it was about has changed, and the error of
   * an outage until now.
   * @param {string} subject Sums up the state that a refusal would be about.
   */
  noteRead(subject) {
    const hasChanged = this.subject !== null && this.subject !== subject;
    if (hasChanged || Date.now() > this.noticeEnds) show(this.node);
    this.subject = subject;
    if (!this.hasOutage) return;
    this.hasOutage = false;
    this.noticeEnds = Date.now() + noticeLifetime;
    const notice = 'An outage interrupted your last request. This page is up to date again.';
    show(this.node, el('p', {class: 'dim'}, notice));
  }
}
