// The pane that shows one instance and its move.

import {ask, movePath, sentenceOf} from './api.js';
import * as details from './details.js';
import {badge, el, show} from './dom.js';
import {spaced} from './format.js';
import {Starter} from './start.js';
import {timeline} from './timeline.js';
import {Verbs} from './verbs.js';

/** @param {View} view */
function stateOf(view) {
  if (!view.id) return badge('not moving', 'dim');
  return badge(spaced(view.state), view.failed || view.stuck !== null ? 'bad' : 'busy');
}

/**
 * @param {string} host
 * @param {() => void} hurry
 * @returns {Pane}
 */
export function movePane(host, hurry) {
  const heading = el('h1', {tabindex: '-1'}, host);
  const state = el('span', {id: 'state', role: 'status'});
  const answer = el('div', {id: 'answer', class: 'bad', role: 'alert'});
  const [summary, status, progress] = ['summary', 'status', 'progress'].map(id => el('div', {id}));
  const [states, items, reports, stubs, left, eventLog] =
      ['states', 'items', 'reports', 'stubs', 'left', 'log'].map(id => el('section', {id}));
  const verbs = new Verbs(give);
  const starter = new Starter(host, give);
  let isGiving = false;
  let isJustAnswered = false;
  /** @type {{mark: string, events: MoveEvent[]}} */
  const log = {mark: '', events: []};

  /**
   * @param {string} path
   * @param {object} [body]
   */
  async function give(path, body) {
    if (isGiving) return;
    isGiving = true;
    show(answer);
    // The focused button is about to be removed. Move the focus so that Tab reaches the next one.
    heading.focus({preventScroll: true});
    try {
      await ask('POST', path, body).finally(() => isGiving = false);
    } catch (error) {
      isJustAnswered = true;
      show(answer, el('p', {}, `Not done: ${sentenceOf(error)}.`));
    }
    hurry();
  }

  /** @param {View} view */
  function showView(view) {
    const shown = view.id || (view.last && view.last.id);
    const own = log.events.filter(event => event.move === shown);
    // An earlier refusal no longer applies once the move has changed.
    if (!stateOf(view).isEqualNode(state.firstChild) && !isJustAnswered) show(answer);
    isJustAnswered = false;
    show(state, stateOf(view));
    show(summary, details.summary(view, own));
    show(status, details.obstacle(view));
    show(progress, view.progress && details.transfer(view.progress));
    show(
        states,
        ...details.titled(
            view.id ? 'States' : 'States of the last move', own.length > 0 && timeline(view, own)));
    show(items, ...details.titled('Items', details.items(view)));
    show(reports, ...details.titled('Reports', details.reports(view)));
    show(
        stubs,
        ...details.titled('Stubs', details.stubs(view.id || !view.last ? view.stubs : view.last.stubs)));
    show(
        left,
        ...details.titled(
            'Left behind', details.leftBehind(view.id || !view.last ? view.left : view.last.left)));
    show(eventLog, ...details.titled('Event log', details.eventLog(log.events)));
  }

  /**
   * The log costs the store a request for each event, so it is read only after a transition.
   * @param {View} view
   */
  async function catchUpWithLog(view) {
    const mark = JSON.stringify([view.id, view.state, view.stuck, view.lost, view.last]);
    if (mark !== log.mark) Object.assign(log, {mark, events: await ask('GET', `${movePath(host)}/log`)});
  }

  async function refresh() {
    /** @type {View} */
    const view = await ask('GET', movePath(host));
    const isUnderWay = view.id || view.staging;
    const [choices] =
        await Promise.all([isUnderWay ? ask('GET', `${movePath(host)}/choices`) : [], catchUpWithLog(view)]);
    showView(view);
    verbs.update(view, choices);
    await starter.update(view);
  }

  const controls =
      el('section', {class: 'stack'}, summary, status, progress, answer, verbs.node, starter.node);
  const columns =
      el('div', {class: 'columns'}, el('div', {class: 'stack'}, controls, states),
         el('div', {class: 'stack'}, items, reports, stubs, left, eventLog));
  return {title: host, nodes: [el('div', {class: 'row'}, heading, state), columns], interval: 1000, refresh};
}
