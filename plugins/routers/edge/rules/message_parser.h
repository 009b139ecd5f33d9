// Reads HTTP/1.1 messages piece by piece, with Beast's parser. The head is kept, and the body is passed on as
// it comes, in framing of the edge's own. So the next hop cannot see a message end anywhere else than the
// edge did.
#pragma once

#include <boost/beast/http/basic_parser.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace rehome::edge {

using FieldName = boost::beast::http::field;

constexpr size_t head_limit = size_t{64} << 10U;

// The start line and the header fields of a request or a response.
struct Head {
  struct Field {
    FieldName id;  // `unknown` for a name that Beast does not list.
    size_t begin;  // In `lines`.
    size_t name_size;
    size_t value_size;
  };

  std::string_view name(const Field& field) const { return {&lines[field.begin], field.name_size}; }
  std::string_view value(const Field& field) const {
    return {&lines[field.begin + field.name_size + 2], field.value_size};
  }
  std::string_view line(const Field& field) const {
    return {&lines[field.begin], field.name_size + field.value_size + 4};
  }
  // Returns the value of the first such field, or an empty string.
  std::string_view find(FieldName id) const;
  size_t count(FieldName id) const;

  std::string method;
  std::string target;
  int status = 0;
  std::string reason;
  bool is_old = false;  // HTTP/1.0
  bool keeps_alive = false;
  bool upgrades = false;
  bool is_chunked = false;
  std::optional<uint64_t> length;
  std::string lines;  // Each field as "Name: value\r\n".
  std::vector<Field> fields;
};

enum class Parsed { needs_more, done, malformed, too_large };

// Parses one message. Both functions advance `input` past what they have used, and must be given the rest
// again.
template <bool is_request>
class MessageParser final : private boost::beast::http::basic_parser<is_request> {
 public:
  // Fills `head`, whose memory is reused. `has_no_body` is for the response to a HEAD request.
  explicit MessageParser(Head& head, bool has_no_body = false);

  // A head is malformed if two readers could disagree about where its body ends.
  Parsed read_head(std::string_view& input);
  // Appends the body's next bytes to `output`, as chunks or as they are.
  Parsed read_body(std::string_view& input, std::string& output, bool as_chunks);
  // Says that the connection has ended, and returns whether that completes the body.
  bool read_end(std::string& output, bool as_chunks);

  using boost::beast::http::basic_parser<is_request>::is_done;

 private:
  using Error = boost::beast::error_code;
  using Text = boost::beast::string_view;

  Parsed put_some(std::string_view& input);
  void end_chunks(std::string& output) const;

  void on_request_impl(boost::beast::http::verb /*known*/, Text method, Text target, int version,
                       Error& /*error*/) override;
  void on_response_impl(int status, Text reason, int version, Error& /*error*/) override;
  void on_field_impl(FieldName id, Text name, Text value, Error& /*error*/) override;
  void on_header_impl(Error& /*error*/) override {}
  void on_body_init_impl(const boost::optional<uint64_t>& /*length*/, Error& /*error*/) override {}
  size_t on_body_impl(Text body, Error& /*error*/) override;
  void on_chunk_header_impl(uint64_t /*size*/, Text /*extensions*/, Error& /*error*/) override {}
  size_t on_chunk_body_impl(uint64_t /*left*/, Text body, Error& error) override {
    return on_body_impl(body, error);
  }
  void on_finish_impl(Error& /*error*/) override {}

  Head& head_;
  size_t head_size_ = 0;
  std::string* output_ = nullptr;  // Set once the body is being read.
  bool as_chunks_ = false;
  std::string trailers_;
};

using RequestParser = MessageParser<true>;
using ResponseParser = MessageParser<false>;
extern template class MessageParser<true>;
extern template class MessageParser<false>;

}  // namespace rehome::edge
