// The pane that lists the boxes, with when each was last heard and the roles that it has armed, and their
// drains.

import {ask} from './api.js';
import {stubbedStep} from './details.js';
import {badge, button, el, show, table} from './dom.js';
import {askForDrain, drainProgress} from './drain.js';
import {heardBadge, instanceCount} from './health.js';
import {Requests} from './requests.js';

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

/** @param {BoxStatus} box */
function isAlive(box) {
  return box.contact === 'heard' || box.contact === 'late';
}

/**
 * @param {() => void} hurry
 * @returns {Pane}
 */
export function boxesPane(hurry) {
  const heading = el('h1', {tabindex: '-1'}, 'Boxes');
  const requests = new Requests(heading, hurry);
  const list = el('section', {id: 'boxes'});
  const progress = el('div', {id: 'drains', class: 'stack'});
  /** @type {BoxStatus[]} */
  let fleet = [];

  /** @param {string} name */
  const targetsFor = name => fleet.filter(box => box.box !== name && isAlive(box) && !box.cordoned);

  /** @param {string} name */
  async function drain(name) {
    const box = fleet.find(each => each.box === name);
    const body = box && await askForDrain(box, targetsFor(name));
    if (body) await requests.send(`boxes/${name}/drain`, body);
  }

  /**
   * @param {BoxStatus} status
   * @param {Box} box
   * @param {Drain[]} drains
   */
  function rowOf(status, box, drains) {
    const name = box.box;
    const isDraining = drains.some(each => each.box === name && each.running);
    const canDrain = !isDraining && isAlive(status) && status.instances > 0 && targetsFor(name).length > 0;
    const uncordon = () => requests.send(`boxes/${name}/uncordon`);
    const actions =
        el('div', {class: 'row'}, canDrain && button(`drain-${name}`, 'Drain…', '', () => drain(name)),
           box.cordoned && !isDraining && button(`uncordon-${name}`, 'Uncordon', '', uncordon));
    return [
      el('span', {}, `${name} `, box.cordoned && badge('cordoned', 'warn')), box.region, heardBadge(status),
      instanceCount(status), `${status.moving}`, rolesOf(box), box.apps.join(', '), box.version,
      actions.hasChildNodes() && actions
    ];
  }

  async function refresh() {
    /** @type {[Overview, Box[], Drain[]]|null} */
    const read = await requests.current(
        () => Promise.all([ask('GET', 'overview'), ask('GET', 'boxes'), ask('GET', 'drains')]));
    if (!read) return;
    const [overview, boxes, drains] = read;
    fleet = overview.boxes;
    requests.noteRead(JSON.stringify(drains.map(each => [each.box, each.running])));
    const rows = fleet.flatMap(
        status => boxes.filter(box => box.box === status.box).map(box => rowOf(status, box, drains)));
    const columns =
        ['Box', 'Region', 'Last heard', 'Instances', 'Moves', 'Armed', 'Apps', 'Version', 'Actions'];
    show(list, rows.length > 0 ? table(columns, rows) : 'No box has joined. Run “rehome agent” on one.');
    const sections = drains.map(
        each =>
            el('section', {}, ...drainProgress(each, () => requests.send(`boxes/${each.box}/drain/stop`))));
    show(progress, ...sections);
  }
  return {title: 'Boxes', nodes: [heading, requests.node, list, progress], interval: 2000, refresh};
}
