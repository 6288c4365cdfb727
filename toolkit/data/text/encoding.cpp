// Decodes through ICU's converters.
#include "toolkit/data/text/encoding.h"

#include <fmt/core.h>
#include <unicode/ucnv.h>

#include <array>
#include <memory>
#include <utility>

#include "ir/error.h"

namespace heed::text {
namespace {

using Converter = std::unique_ptr<UConverter, void (*)(UConverter*)>;

Converter open_converter(const std::string& name) {
  UErrorCode status = U_ZERO_ERROR;
  Converter converter(ucnv_open(name.c_str(), &status), ucnv_close);
  ucnv_setToUCallBack(converter.get(), UCNV_TO_U_CALLBACK_STOP, nullptr, nullptr, nullptr, &status);
  if (U_SUCCESS(status) != 0) return converter;
  throw UserError(fmt::format(
      "--encoding takes a name such as windows-1252, utf-16le, shift_jis or gb18030, not `{}`",
      name));
}

class Decoder {
 public:
  Decoder(ReadBytes bytes, const std::string& encoding)
      : bytes_(std::move(bytes)), from_(open_converter(encoding.empty() ? "UTF-8" : encoding)) {}

  bool read(std::string& text) {
    std::array<char, 1 << 16> block;
    const std::string_view bytes(block.data(), bytes_(block));
    if (!std::exchange(started_, true)) {
      UErrorCode status = U_ZERO_ERROR;
      const char* marked = ucnv_detectUnicodeSignature(
          bytes.data(), static_cast<std::int32_t>(bytes.size()), nullptr, &status);
      if (marked != nullptr) from_ = open_converter(marked);
    }
    ucnv_getType(from_.get()) == UCNV_UTF8 ? text.append(bytes) : text.append(convert(bytes));
    return !bytes.empty();
  }

 private:
  // No bytes mark the end.
  std::string convert(std::string_view bytes) {
    std::string text;
    const char* next = bytes.data();
    for (UErrorCode status = U_BUFFER_OVERFLOW_ERROR; U_FAILURE(status) != 0;) {
      if (status != U_BUFFER_OVERFLOW_ERROR) text += '\xff';
      std::array<char, 1 << 12> block;
      char* end = block.data();
      status = U_ZERO_ERROR;
      ucnv_convertEx(to_.get(), from_.get(), &end, block.data() + block.size(), &next,
                     bytes.data() + bytes.size(), pivot_.data(), &pivot_read_, &pivot_written_,
                     pivot_.data() + pivot_.size(), 0, static_cast<UBool>(bytes.empty()), &status);
      text.append(block.data(), end);
    }
    return text;
  }

  ReadBytes bytes_;
  Converter from_;
  Converter to_ = open_converter("UTF-8");
  bool started_ = false;
  // ICU converts by way of UTF-16, and keeps that here between calls.
  std::array<UChar, 1 << 10> pivot_{};
  UChar* pivot_read_ = pivot_.data();
  UChar* pivot_written_ = pivot_.data();
};

}  // namespace

ReadText decode(ReadBytes bytes, const std::string& encoding) {
  return std::bind_front(&Decoder::read, std::make_shared<Decoder>(std::move(bytes), encoding));
}

}  // namespace heed::text
