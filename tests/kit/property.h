// RapidCheck, with a fixed seed. RC_PARAMS="seed=7 max_success=1000" tries other cases, and more.
#pragma once

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <cstdlib>

#include "sdk/cpp/base/text.h"

namespace rehome::testing {

// An EXPECT that fails within `property` fails the test, though only an RC_ASSERT or a throw is shrunk.
template <class Property>
void expect_property(int cases, Property property) {
  ::setenv("RC_PARAMS", text("seed=1 max_success={}", cases).c_str(), 0);
  EXPECT_TRUE(rc::check(std::move(property)));
}

// Of all values, whatever the size of the case.
template <class T>
rc::Gen<T> any_of_all() {
  return rc::gen::resize(rc::kNominalSize, rc::gen::arbitrary<T>());
}

// A fixture that each case makes anew.
template <class Fixture>
class Case : public Fixture {
  void TestBody() override {}
};

}  // namespace rehome::testing
