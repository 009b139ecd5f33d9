#include "plugins/stores/store-s3/xml.h"

#include <Poco/Exception.h>
#include <Poco/SAX/DefaultHandler.h>
#include <Poco/SAX/SAXParser.h>

#include "sdk/cpp/base/text.h"

namespace rehome::s3 {
namespace {

namespace xml = Poco::XML;

constexpr size_t deepest = 16;

class TreeBuilder final : public xml::DefaultHandler {
 public:
  Element root() && { return std::move(open_.front().children.at(0)); }

  void startElement(const std::string& /*uri*/, const std::string& name, const std::string& /*qualified*/,
                    const xml::Attributes& /*attributes*/) override {
    if (open_.size() > deepest) throw Poco::DataException("too deep");
    open_.push_back({name});
  }
  void endElement(const std::string& /*uri*/, const std::string& /*name*/,
                  const std::string& /*qualified*/) override {
    Element closed = std::move(open_.back());
    open_.pop_back();
    open_.back().children.push_back(std::move(closed));
  }
  void characters(const char* bytes, int start, int length) override {
    open_.back().text.append(bytes + start, static_cast<size_t>(length));
  }

 private:
  std::vector<Element> open_{1};
};

}  // namespace

const Element& Element::operator[](std::string_view child) const {
  static const Element none;
  for (const Element& each : children) {
    if (each.name == child) return each;
  }
  return none;
}

Element parse_xml(std::string_view document) {
  // A server that is slow to answer pads with white space. None declares entities.
  document = trim(document);
  if (document.empty() || document.find("<!DOCTYPE") != std::string_view::npos) return {};
  try {
    TreeBuilder builder;
    xml::SAXParser parser;
    parser.setContentHandler(&builder);
    parser.parseMemoryNP(document.data(), document.size());
    return std::move(builder).root();
  } catch (const Poco::Exception&) {
    return {};
  }
}

}  // namespace rehome::s3
