#include "sdk/internal/box/rows.h"

namespace rehome {

Status for_each_row(Context& context, const std::function<void(const Row&)>& visit) {
  constexpr int64_t rows_to_a_page = 1000;
  for (RowQuery query{.limit = rows_to_a_page};;) {
    std::vector<Row> rows = TRY(context.call(hooks::registry_rows, query)).rows;
    std::erase_if(rows, [&](const Row& row) { return row.host.str() <= query.after; });
    for (const Row& row : rows) visit(row);
    if (std::ssize(rows) != rows_to_a_page) return {};
    query.after = rows.back().host.str();
  }
}

}  // namespace rehome
