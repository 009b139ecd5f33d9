// The context of a call into a bundled plugin.
#pragma once

#include "sdk/model/box.h"
#include "sdk/model/context.h"

namespace rehome {

class Call : public Context {
 public:
  virtual const BoxInfo& box() const = 0;
  // The caller's bytes, in and out.
  virtual const Streams& streams() const = 0;

  // What `Provider::keep` made.
  template <class T>
  T& state() const {
    return *static_cast<T*>(kept());
  }

 private:
  virtual void* kept() const = 0;
};

}  // namespace rehome
