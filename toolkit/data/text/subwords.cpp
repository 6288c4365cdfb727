// Encodes and decodes with a SentencePiece model.
#include "toolkit/data/text/subwords.h"

#include <fmt/core.h>
#include <sentencepiece_processor.h>

#include "ir/error.h"
#include "toolkit/data/text/tokeniser.h"
#include "toolkit/data/text/unicode.h"

namespace heed::text {

Subwords::Subwords(const std::string& saved)
    : model_(std::make_shared<sentencepiece::SentencePieceProcessor>()) {
  if (!model_->LoadFromSerializedProto(saved).ok() || model_->eos_id() != kEnd ||
      !model_->IsByte(model_->PieceToId("<0x00>"))) {
    throw UserError("it is not a SentencePiece model that Heed made");
  }
}

std::string Subwords::save() const { return model_->serialized_model_proto(); }

std::vector<std::string> Subwords::tokens() const {
  std::vector<std::string> tokens(model_->GetPieceSize());
  for (int id = 0; id < std::ssize(tokens); ++id) tokens[id] = model_->IdToPiece(id);
  return tokens;
}

Ids Subwords::encode(std::string_view text) const {
  if (text.empty()) return {};
  const std::string spaced = " " + std::string(text);
  Ids ids;
  for (std::string_view rest = spaced;;) {
    const std::size_t mark = rest.find(kSpaceMark);
    const Ids part = model_->EncodeAsIds(rest.substr(0, mark));
    ids.insert(ids.end(), part.begin(), part.end());
    if (mark == rest.npos) return ids;
    for (const unsigned char byte : kSpaceMark) {
      ids.push_back(model_->PieceToId(fmt::format("<0x{:02X}>", byte)));
    }
    rest.remove_prefix(mark + kSpaceMark.size());
  }
}

std::string Subwords::piece(Id id) const {
  const std::string& token = model_->IdToPiece(id);
  if (model_->IsByte(id)) return {static_cast<char>(std::stoi(token.substr(1), nullptr, 16))};
  return replace_all(token, kSpaceMark, " ");
}

}  // namespace heed::text
