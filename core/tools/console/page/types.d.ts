// The parts of the API's bodies that the page reads. docs/openapi.json describes them.

/** A string that is not UTF-8 comes in hexadecimal. */
type Bytes = string|{$bytes: string};

type Mode = 'offline'|'live';
type Tone = 'good'|'warn'|'bad'|'busy'|'dim';
type Child = Node|string|null|false;

interface Stub {
  box: string;
  hook: string;
  item: string;
  answer: string;
  effect: string;
}

interface Box {
  box: string;
  region: string;
  fresh: boolean;
  cordoned: boolean;
  seen_at: string;
  version: string;
  roles: string[];
  unarmed: Record<string, string[]>;
  apps: string[];
  hosts: string[];
  stubs: Stub[];
}

interface Instance {
  host: string;
  app: string;
  box: string;
  region: string;
  wanted: string;
  move_state: string;
  stuck: boolean;
}

interface InstancePage {
  instances: Instance[];
  total: number;
  page: number;
  pages: number;
  complete: boolean;
  unreadable: string[];
}

interface LeftBehind {
  box: string;
  path: Bytes;
  reason: Bytes;
}

interface LastMove {
  id: string;
  outcome: string;
  source: string;
  target: string;
  pause_ms: number|null;
  reason: Bytes;
  warning: Bytes;
  left: LeftBehind[];
  stubs: Stub[];
}

interface Progress {
  box: string;
  activity: string;
  bytes: number;
  total: number;
  elapsed_ms: number;
}

interface View {
  host: string;
  id: string|null;
  mode: Mode|null;
  state: string;
  source: string|null;
  target: string|null;
  holder: string;
  serving: string;
  problem: Bytes;
  restarts: number;
  last_exit: string;
  requested_by: Bytes;
  waiting: Bytes;
  reason: Bytes;
  failed: boolean;
  stuck: Bytes|null;
  lost: string[];
  copied_at: string|null;
  items: {id: string, owner: string, status: string, detail: Bytes}[];
  reports: {role: string, box: string, phase: string, at: string, fresh: boolean, reason: Bytes}[];
  left: LeftBehind[];
  stubs: Stub[];
  last: LastMove|null;
  staging: {target: string, ready: boolean}|null;
  progress: Progress|null;
}

interface Choice {
  name: string;
  loss: string;
  mark: string;
}

interface Plan {
  ok: boolean;
  bytes: number;
  blockers: {error: Bytes}[];
  notes: Bytes[];
  left: LeftBehind[];
  stubs: Stub[];
}

interface MoveEvent {
  move: string;
  step: string;
  from: string;
  to: string;
  by: Bytes;
  at: string;
}

/** What one address of the page shows. `refresh` is never called twice at once. */
interface Pane {
  title: string;
  nodes: Node[];
  interval: number;
  refresh(): Promise<void>;
}
