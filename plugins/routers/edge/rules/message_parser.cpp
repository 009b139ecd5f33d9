#include "plugins/routers/edge/rules/message_parser.h"

#include <algorithm>
#include <array>
#include <charconv>

namespace rehome::edge {

std::string_view Head::find(FieldName id) const {
  const auto found = std::ranges::find(fields, id, &Field::id);
  return found != fields.end() ? value(*found) : std::string_view();
}

size_t Head::count(FieldName id) const {
  return static_cast<size_t>(std::ranges::count(fields, id, &Field::id));
}

template <bool is_request>
MessageParser<is_request>::MessageParser(Head& head, bool has_no_body) : head_(head) {
  head.method.clear();
  head.lines.clear();
  head.fields.clear();
  head.is_old = false;
  this->header_limit(head_limit);
  this->body_limit(UINT64_MAX);
  this->skip(has_no_body);
}

template <bool is_request>
Parsed MessageParser<is_request>::put_some(std::string_view& input) {
  namespace http = boost::beast::http;
  Error error;
  input.remove_prefix(this->put(boost::asio::const_buffer(input.data(), input.size()), error));
  if (error == http::error::header_limit) return Parsed::too_large;
  if (error == http::error::need_more)
    return input.size() > head_limit ? Parsed::too_large : Parsed::needs_more;
  return error ? Parsed::malformed : Parsed::done;
}

// Beast is given the head only once it is whole, so the outcome does not depend on how it arrived.
template <bool is_request>
Parsed MessageParser<is_request>::read_head(std::string_view& input) {
  // Some clients send a line end after a body.
  for (; is_request && input.starts_with("\r\n"); input.remove_prefix(2)) {
    if (++head_size_ > 4) return Parsed::malformed;
  }
  const std::string_view window = input.substr(0, head_limit);
  const size_t end = window.find("\r\n\r\n");
  if (window.substr(0, end).find("\n\n") != std::string_view::npos) return Parsed::malformed;
  if (end == std::string_view::npos)
    return window.size() == head_limit ? Parsed::too_large : Parsed::needs_more;
  std::string_view whole = input.substr(0, end + 4);
  input.remove_prefix(whole.size());
  if (put_some(whole) != Parsed::done || !whole.empty() || !this->is_header_done()) return Parsed::malformed;

  const size_t codings = head_.count(FieldName::transfer_encoding);
  head_.is_chunked = codings > 0;
  if (head_.is_chunked && (codings > 1 || head_.is_old || head_.count(FieldName::content_length) > 0 ||
                           !boost::beast::iequals(head_.find(FieldName::transfer_encoding), "chunked")))
    return Parsed::malformed;
  const boost::optional<uint64_t> length = this->content_length();
  head_.length = length ? std::optional(*length) : std::nullopt;
  head_.keeps_alive = this->keep_alive();
  head_.upgrades = this->upgrade();
  return Parsed::done;
}

template <bool is_request>
Parsed MessageParser<is_request>::read_body(std::string_view& input, std::string& output, bool as_chunks) {
  output_ = &output;
  as_chunks_ = as_chunks;
  while (!is_done()) {
    const Parsed parsed = input.empty() ? Parsed::needs_more : put_some(input);
    if (parsed != Parsed::done) return parsed;
    if (is_done() && as_chunks) end_chunks(output);
  }
  return Parsed::done;
}

template <bool is_request>
bool MessageParser<is_request>::read_end(std::string& output, bool as_chunks) {
  Error error;
  this->put_eof(error);
  if (!error && as_chunks) end_chunks(output);
  return !error;
}

template <bool is_request>
void MessageParser<is_request>::end_chunks(std::string& output) const {
  output.append("0\r\n").append(trailers_).append("\r\n");
}

template <bool is_request>
void MessageParser<is_request>::on_request_impl(boost::beast::http::verb /*known*/, Text method, Text target,
                                                int version, Error& /*error*/) {
  head_.method = method;
  head_.target = target;
  head_.is_old = version == 10;
}

template <bool is_request>
void MessageParser<is_request>::on_response_impl(int status, Text reason, int version, Error& /*error*/) {
  head_.status = status;
  head_.reason = reason;
  head_.is_old = version == 10;
}

// A request's trailers are dropped, since an app might take them for headers that the edge has checked.
template <bool is_request>
void MessageParser<is_request>::on_field_impl(FieldName id, Text name, Text value, Error& /*error*/) {
  const bool is_trailer = output_ != nullptr;
  if (is_trailer && is_request) return;
  std::string& lines = is_trailer ? trailers_ : head_.lines;
  if (!is_trailer) head_.fields.push_back({id, lines.size(), name.size(), value.size()});
  lines.append(name).append(": ").append(value).append("\r\n");
}

template <bool is_request>
size_t MessageParser<is_request>::on_body_impl(Text body, Error& /*error*/) {
  if (!as_chunks_) {
    output_->append(body);
  } else if (!body.empty()) {
    std::array<char, 16> size{};
    output_->append(size.data(), std::to_chars(size.begin(), size.end(), body.size(), 16).ptr);
    output_->append("\r\n").append(body).append("\r\n");
  }
  return body.size();
}

template class MessageParser<true>;
template class MessageParser<false>;

}  // namespace rehome::edge
