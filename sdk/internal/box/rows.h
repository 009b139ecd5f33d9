// Reads all of the registry's rows, a page at a time. A box may have tens of thousands.
#pragma once

#include "sdk/cpp/hooks/registry.h"
#include "sdk/cpp/plugin/context.h"

namespace rehome {

// Calls `visit` for each row, in the order of their hosts. The pages are separate transactions.
Status for_each_row(Context& context, const std::function<void(const Row&)>& visit);

}  // namespace rehome
