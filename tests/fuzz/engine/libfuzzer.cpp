// libFuzzer's entry points. The first argument is the corpus, a folder that has the name of a target.
#include "sdk/internal/os/files.h"
#include "tests/fuzz/targets.h"

namespace {

// libFuzzer passes nothing from one entry point to the other.
rehome::fuzzing::Target chosen;

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  using namespace rehome;
  const Path corpus = *count > 1 ? (*arguments)[1] : "";
  for (const fuzzing::Target& target : fuzzing::all_targets()) {
    if (corpus.filename() == target.name || corpus.parent_path().filename() == target.name) chosen = target;
  }
  fuzzing::require(chosen.run != nullptr, "the first argument names a target's folder, or a file in one");
  if (corpus.filename() != chosen.name) return 0;
  int number = 0;
  for (const std::string& seed : chosen.seeds())
    fuzzing::require(write_durably(corpus / text("seed-{}", ++number), seed).has_value(),
                     "the corpus can be written");
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  chosen.run({reinterpret_cast<const char*>(bytes), size});
  return 0;
}
