// `rehome plugin verify`: checks a library against the rules of plugin.h, and then against the contract
// suites for its hooks, in a series of named cases. docs/testing.md lists them.
#pragma once

#include <functional>

#include "core/tools/verify/session.h"

namespace rehome::verify {

REHOME_ENUM(Verdict, passed, failed, not_run)

// The result of one case.
struct CaseReport {
  std::string name;
  Verdict verdict = Verdict::passed;
  std::vector<std::string> findings;  // Each says what is wrong and how to fix it.
  std::string note;                   // Why it was not run, or what a pass does not show.
  REHOME_FIELDS(name, verdict, findings, note)
};

// The whole report, as `rehome plugin verify --json` prints it.
struct Verification {
  Path library;
  std::string name;
  std::string version;
  bool ok = false;        // No case failed.
  bool complete = false;  // Every case that applies ran, on every hook.
  std::vector<CaseReport> cases;
  std::vector<Reply> calls;             // The reply to each hook's first call.
  std::vector<std::string> not_called;  // Hooks that were skipped for lack of `allow_effects`.
  REHOME_FIELDS(library, name, version, ok, complete, cases, calls, not_called)
};

struct Options {
  Duration limit = 10s;  // The time limit of one step, such as a start or a call.
  // A config may name real services. So if there is one, hooks with side effects are called only if this is
  // set.
  bool allow_effects = false;
  // One of case_names(), to run with the cases that it depends on. If empty, all cases run.
  std::string only;
  bool runs_suites = true;  // If false, the contract suites are reported as not run.
  bool thorough = false;    // The suites use their full sizes, and try every fault point.
  std::string store;        // The URL of an empty store for the suites. If empty, they use a directory.
  // Tells the user that test pages are about to be sent. It must be set.
  std::function<void(const std::string&)> warn;
};

// Returns the names of the cases that start the plugin and call it, and of the suites.
std::vector<std::string> case_names();
// Runs the cases, and returns a report with the config's secrets redacted. The library's code runs only in
// subprocesses. The calling process must have only one thread.
Verification verify(const Subject& subject, const Options& options);

}  // namespace rehome::verify
