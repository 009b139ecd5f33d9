// The context of a call into a bundled plugin.
#pragma once

#include <memory>

#include "sdk/cpp/plugin/context.h"
#include "sdk/cpp/types/box.h"

namespace rehome {

class Call : public Context {
 public:
  virtual const BoxInfo& box() const = 0;
  // The caller's bytes, in and out.
  virtual const Streams& streams() const = 0;
  // The same call with a count of stubbed answers of its own, for a check that runs beside others.
  virtual std::unique_ptr<Call> branch() const = 0;

  // What `Provider::keep` made.
  template <class T>
  T& state() const {
    return *static_cast<T*>(kept());
  }

 private:
  virtual void* kept() const = 0;
};

}  // namespace rehome
