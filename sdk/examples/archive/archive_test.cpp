// Tests the plugin whose path is the argument against the fake host of rehome/kit.h.
#include <cstdio>
#include <fstream>

#include "rehome/kit.h"

namespace {

constexpr const char* tree = R"({"dir": ".", "selection": {}})";

void a_survey_is_the_bundled_archives(rehome_kit* kit) {
  std::remove("DO-NOT-MOVE");
  rehome_kit_answer(kit, "archive.survey", REHOME_OK, REHOME_CODE_OTHER, R"({"entries": 3})");
  REHOME_CHECK(rehome_kit_call(kit, "archive.survey", tree) == REHOME_OK);
  REHOME_CHECK_CONTAINS(rehome_kit_last(kit).result, R"("entries":3)");
}

void a_marked_directory_is_refused(rehome_kit* kit) {
  REHOME_CHECK(std::ofstream("DO-NOT-MOVE").good());
  REHOME_CHECK(rehome_kit_call(kit, "archive.survey", tree) == REHOME_FAIL);
  REHOME_CHECK_CONTAINS(rehome_kit_last(kit).reason, "DO-NOT-MOVE");
}

void an_error_of_the_bundled_archive_is_passed_back(rehome_kit* kit) {
  rehome_kit_answer(kit, "archive.apply", REHOME_FAIL, REHOME_CODE_CORRUPT, R"({"reason": "it is altered"})");
  REHOME_CHECK(rehome_kit_call(kit, "archive.apply", "{}") == REHOME_FAIL);
  REHOME_CHECK(rehome_kit_last(kit).code == REHOME_CODE_CORRUPT);
}

}  // namespace

int main(int argc, char** argv) {
  REHOME_CHECK(argc == 2);
  rehome_kit* kit = rehome_kit_open(argv[1], "{}");
  a_survey_is_the_bundled_archives(kit);
  a_marked_directory_is_refused(kit);
  an_error_of_the_bundled_archive_is_passed_back(kit);
  rehome_kit_free(kit);
}
