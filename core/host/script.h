// Runs the script of a binding, as a hook's provider or as an extension.
#pragma once

#include "core/config/config.h"
#include "core/host/secrets.h"
#include "core/host/task.h"

namespace rehome {

// Runs `binding`'s script for `task.hook()`, and blocks until it has ended. The script reads `input` as JSON
// on standard input, and may print a JSON object as its result. Exit status 0 is ok, 75 is wait, and anything
// else is fail. Its environment has the task's subject, `extra`, and what the binding lists. It registers the
// binding's secrets in `secrets`, but does not redact the error.
Result<Value> run_script(const Task& task, const Binding& binding, Secrets& secrets, const Value& input,
                         const Variables& extra = {});

// Fails with the reason if `binding` is a script that lacks a secret, or whose program cannot be executed.
Status check_script(const Binding& binding);

}  // namespace rehome
