// The store suite on a real server. REHOME_TEST_BUCKET and REHOME_TEST_ENDPOINT say where, and the keys come
// from wherever store-s3 finds them. Each test leaves its objects under a prefix of its own.
#include <cstdlib>

#include "tests/plugins/stores/store_suite.h"

namespace rehome::testing {
namespace {

std::string required(const char* variable) {
  const char* value = std::getenv(variable);
  if (value == nullptr) throw std::runtime_error(text("{} is not set", variable));
  return value;
}

StoreUnderTest open_prefix(const ScratchDir& scratch) {
  return {.url = text("s3://{}/{}?endpoint={}", required("REHOME_TEST_BUCKET"), scratch.path().filename(),
                      required("REHOME_TEST_ENDPOINT"))};
}

INSTANTIATE_TEST_SUITE_P(StoreS3, StoreContract, ::testing::Values(open_prefix),
                         [](const auto&) { return "Server"; });

}  // namespace
}  // namespace rehome::testing
