// The cases that start the plugin and call it.
#pragma once

#include <span>

#include "core/tools/verify/session.h"

namespace rehome::verify {

struct Trial {
  const char* name;
  const char* advice;  // What to mend when the plugin crashes or hangs in it.
  // Fails when the plugin would not start.
  Status (*run)(Bench& bench);
};

// The first makes plain calls, and sets `Bench::usual`, which the others need.
std::span<const Trial> trials();

constexpr const char* concurrency_trial = "concurrent";
// How often all trials together call each hook, at most.
constexpr int calls_to_each_hook = 20;

}  // namespace rehome::verify
