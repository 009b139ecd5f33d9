// The pane that lists the boxes, with the roles that each has armed.

import {ask} from './api.js';
import {stubbedStep} from './details.js';
import {badge, el, show, table} from './dom.js';
import {moment} from './format.js';

/** @param {Box} box */
function agentOf(box) {
  const state = box.fresh ? badge('fresh', 'good') : badge('silent', 'bad');
  const since = !box.fresh && ` since ${moment(box.seen_at)}`;
  return el('span', {}, state, since, ' ', box.cordoned && badge('cordoned', 'warn'));
}

/** @param {Box} box */
function rolesOf(box) {
  const unarmed = Object.entries(box.unarmed).map(([role, missing]) => {
    const isOff = missing.includes(role);
    return el('div', {class: 'warn'}, isOff ? `${role} is off` : `${role} lacks ${missing.join(', ')}`);
  });
  const stubs = box.stubs.map(
      stub => el(
          'div', {class: 'warn', title: stub.effect}, `${stubbedStep(stub)} is stubbed to ${stub.answer}`));
  return el('div', {}, box.roles.join(', ') || 'none', ...unarmed, ...stubs);
}

/** @param {Box} box */
function rowOf(box) {
  const href = `#/instances?${new URLSearchParams({search: `box:${box.box}`})}`;
  const link = el('a', {id: `box-${box.box}`, href}, box.box);
  return [
    link, box.region, agentOf(box), rolesOf(box), box.apps.join(', '), `${box.hosts.length}`, box.version
  ];
}

/** @returns {Pane} */
export function boxesPane() {
  const list = el('section', {id: 'boxes'});
  async function refresh() {
    /** @type {Box[]} */
    const boxes = await ask('GET', 'boxes');
    const columns = ['Box', 'Region', 'Agent', 'Armed', 'Apps', 'Instances', 'Version'];
    show(
        list,
        boxes.length > 0 ? table(columns, boxes.map(rowOf)) :
                           'No box has joined. Run “rehome agent” on one.');
  }
  return {title: 'Boxes', nodes: [el('h1', {tabindex: '-1'}, 'Boxes'), list], interval: 3000, refresh};
}
