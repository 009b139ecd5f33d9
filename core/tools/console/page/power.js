// The buttons that start, wake, stop and restart an instance's app.

import {instancePath} from './api.js';
import {confirmed} from './confirm.js';
import {button, el} from './dom.js';
import {isAsleep} from './health.js';

const actions = {
  start: {label: 'Start', look: 'primary', warning: ''},
  wake: {label: 'Wake', look: 'primary', warning: ''},
  restart: {
    label: 'Restart',
    look: '',
    warning: 'The app stops and starts again. A box that runs the edge holds its requests meanwhile.',
  },
  stop:
      {label: 'Stop', look: 'danger', warning: 'The app stops, and serves nobody until you start it again.'},
};

/**
 * @param {Details} details
 * @returns {(keyof actions)[]}
 */
function offered({status, view, restart}) {
  // An offline move that is open waits for the app to stay up, and mending the app may take a stop.
  if (view.id && (view.state !== 'open' || view.mode !== 'offline')) return [];
  if (status.wanted !== 'running') return ['start'];
  if (view.id || (restart && restart.outcome === 'pending')) return ['stop'];
  return [isAsleep(status) ? 'wake' : 'restart', 'stop'];
}

/**
 * @param {Details} details
 * @param {(path: string) => Promise<void>} send
 */
export function powerButtons(details, send) {
  const host = details.status.host;
  return offered(details).map(name => {
    const {label, look, warning} = actions[name];
    return button(`app-${name}`, label, look, async () => {
      if (!warning || await confirmed(label, host, el('p', {}, warning)))
        await send(`${instancePath(host)}/${name}`);
    });
  });
}
