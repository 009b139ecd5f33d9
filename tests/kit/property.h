// Helpers for property tests, which use RapidCheck with a fixed seed. To try other cases, or more, set
// RC_PARAMS="seed=7 max_success=1000".
#pragma once

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <cstdlib>

#include "sdk/cpp/base/text.h"

namespace rehome::testing {

// Checks `property` on `cases` generated inputs. A failed EXPECT within it fails the test, but RapidCheck
// shrinks the input only after an RC_ASSERT or an exception.
template <class Property>
void expect_property(int cases, Property property) {
  ::setenv("RC_PARAMS", text("seed=1 max_success={}", cases).c_str(), 0);
  EXPECT_TRUE(rc::check(std::move(property)));
}

// Generates values from the whole range of T. RapidCheck's own generator keeps them small in early cases.
template <class T>
rc::Gen<T> any_of_all() {
  return rc::gen::resize(rc::kNominalSize, rc::gen::arbitrary<T>());
}

// Makes a GoogleTest fixture constructible, so that each generated case can have a fresh one.
template <class Fixture>
class Case : public Fixture {
  void TestBody() override {}
};

}  // namespace rehome::testing
