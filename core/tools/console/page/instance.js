// The pane that shows one instance: its health, its move in flight, and what came of the earlier ones.

import {ask, instancePath, movePath, Refusal, sentenceOf} from './api.js';
import * as details from './details.js';
import {el, show} from './dom.js';
import {healthBadge, moveBadge, problemList} from './health.js';
import {powerButtons} from './power.js';
import {Requests} from './requests.js';
import {droppedWrites, lastResult, recentMoves} from './result.js';
import {Starter} from './start.js';
import {timeline} from './timeline.js';
import {Verbs} from './verbs.js';

// The pane says these in its own words, beside the buttons that deal with them.
const shownElsewhere =
    ['move_stuck', 'move_failed', 'app_down', 'move_waits', 'writes_dropped', 'move_went_back'];

/** @param {unknown} error */
function isNoSuchInstance(error) {
  return error instanceof Refusal && ['no_instance', 'invalid_request'].includes(error.code);
}

/**
 * @param {string} host
 * @param {() => void} hurry
 * @returns {Pane}
 */
export function instancePane(host, hurry) {
  const heading = el('h1', {tabindex: '-1'}, host);
  const [health, state] = ['health', 'state'].map(id => el('span', {id, role: 'status'}));
  const [app, problems, summary, status, progress] =
      ['app', 'problems', 'summary', 'status', 'progress'].map(id => el('div', {id}));
  const power = el('div', {id: 'power', class: 'row'});
  const [missing, result, recent, states, items, reports, stubs, left, eventLog] = [
    'missing', 'result', 'recent', 'states', 'items', 'reports', 'stubs', 'left', 'log'
  ].map(id => el('section', {id}));
  const requests = new Requests(heading, hurry);
  const send = requests.send.bind(requests);
  const verbs = new Verbs(send);
  const starter = new Starter(host, send);
  /** @type {{mark: string, events: MoveEvent[]}} */
  const log = {mark: '', events: []};

  const columns =
      el('div', {class: 'columns', hidden: ''},
         el('div', {class: 'stack'}, el('section', {class: 'stack'}, problems, app, power),
            el('section', {class: 'stack'}, summary, status, progress, verbs.node, starter.node), result),
         el('div', {class: 'stack'}, states, items, reports, stubs, left, recent, eventLog));

  /** @param {Details} found */
  function showApp(found) {
    const instance = found.status;
    show(health, healthBadge(instance));
    show(problems, problemList(instance.problems.filter(each => !shownElsewhere.includes(each.kind)), false));
    show(app, details.app(found));
    show(power, ...powerButtons(found, send));
  }

  /** @param {Details} found */
  function showMove(found) {
    const view = found.view;
    // The move in flight, or else the last one.
    const move = view.id || !view.last ? view : view.last;
    const own = log.events.filter(event => event.move === move.id);
    show(state, moveBadge(found.status));
    show(summary, details.summary(view, own));
    show(status, found.dropped && droppedWrites(host, found.dropped), details.obstacle(view));
    show(progress, view.progress && details.transfer(view.progress));
    show(result, ...details.titled('Last move', lastResult(view)));
    show(recent, ...details.titled('Recent moves', recentMoves(found.recent)));
    const title = view.id ? 'States' : 'States of the last move';
    show(states, ...details.titled(title, own.length > 0 && timeline(view, own)));
    show(items, ...details.titled('Items', details.items(view)));
    show(reports, ...details.titled('Reports', details.reports(view)));
    show(stubs, ...details.titled('Stubs', details.stubs(move.stubs)));
    show(left, ...details.titled('Left behind', details.leftBehind(move.left)));
    show(eventLog, ...details.titled('Event log', details.eventLog(log.events)));
  }

  /** @param {unknown} error */
  function showMissing(error) {
    columns.hidden = true;
    for (const part of [health, state, requests.node]) show(part);
    const all = el('a', {id: 'all-instances', href: '#/instances'}, 'Show all instances');
    show(missing, el('p', {class: 'sentence'}, `${sentenceOf(error)}.`), el('p', {}, all));
  }

  /**
   * The log costs the store a request for each event, so it is read only after a transition.
   * @param {View} view
   */
  async function catchUpWithLog(view) {
    const mark = JSON.stringify([view.id, view.state, view.stuck, view.lost, view.last]);
    if (mark !== log.mark) Object.assign(log, {mark, events: await ask('GET', `${movePath(host)}/log`)});
  }

  async function read() {
    /** @type {Details} */
    const found = await ask('GET', instancePath(host));
    const isUnderWay = found.view.id || found.view.staging;
    const [choices] = await Promise.all(
        [isUnderWay ? ask('GET', `${movePath(host)}/choices`) : [], catchUpWithLog(found.view)]);
    return {found, choices};
  }

  async function refresh() {
    try {
      const current = await requests.current(read);
      if (!current) return;
      const {found, choices} = current;
      requests.noteRead(JSON.stringify([found.view.id, found.view.state, found.status.wanted]));
      show(missing);
      columns.hidden = false;
      showApp(found);
      showMove(found);
      verbs.update(found, choices);
      await starter.update(found.view);
    } catch (error) {
      if (!isNoSuchInstance(error)) throw error;
      showMissing(error);
    }
  }

  const nodes = [el('div', {class: 'row'}, heading, health, state), requests.node, missing, columns];
  return {title: host, nodes, interval: 1000, refresh};
}
