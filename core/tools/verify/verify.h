// Checks a library against the rules of plugin.h. None of its code runs in the calling process, which must
// have only one thread.
#pragma once

#include <functional>

#include "core/tools/verify/session.h"

namespace rehome::verify {

REHOME_ENUM(Verdict, passed, failed, not_run)

struct CaseReport {
  std::string name;
  Verdict verdict = Verdict::passed;
  std::vector<std::string> findings;  // Each says what is wrong and what to mend.
  std::string note;                   // Why it was not run, or what a pass does not show.
  REHOME_FIELDS(name, verdict, findings, note)
};

struct Verification {
  Path library;
  std::string name;
  std::string version;
  bool ok = false;        // No case failed.
  bool complete = false;  // Every case that applies ran, on every hook.
  std::vector<CaseReport> cases;
  std::vector<Reply> calls;  // What the first call to each hook gave.
  std::vector<std::string> not_called;
  REHOME_FIELDS(library, name, version, ok, complete, cases, calls, not_called)
};

struct Options {
  Duration limit = 10s;  // Of one step.
  // A config may name real things, so with one the hooks that change things are called only if this is set.
  bool allow_effects = false;
  std::string only;  // One of `case_names`, to run with those that it rests on. Empty: all.
  std::function<void(const std::string&)> warn;
};

std::vector<std::string_view> case_names();
Verification verify(const Subject& subject, const Options& options);

}  // namespace rehome::verify
