// Packs the right operand of a product into the panels of backend/tile.h.
#include <algorithm>

#include "backend/generators.h"
#include "backend/tile.h"
#include "backend/transpose.h"

namespace heed::backend {
namespace {

using namespace ir;

class PackGenerator {
 public:
  explicit PackGenerator(Emitter& emitter)
      : e_(emitter),
        code_(emitter.code()),
        value_(emitter.kernel().first()),
        node_(emitter.graph()[value_]),
        element_(node_.type.element),
        lanes_(code_.target().lanes) {}

  // The source is [word][column], so nothing need be transposed.
  void copy() {
    const Rows rows = node_.type.rows;
    const std::int64_t own = ir::ceil_div(e_.schedule().height, per_word(element_));
    const Int words = ceil_div(rows.empty() ? code_.integer(node_.type.shape[0]) : e_.point_count(),
                               per_word(element_));
    code_.repeat(e_.task() * own, min((e_.task() + 1) * own, words), 1, [&](Int word) {
      const WordReader reader(e_, node_.operands[0], element_, word);
      e_.for_vectors(node_.type.shape.back(), lanes_, std::nullopt, [&](Int column, int count) {
        code_.store(address(words, word, column), reader.read(column, count), value_);
      });
    });
  }

  // The source is [column][word]. Each task transposes one vector's worth of columns.
  void turn() {
    const std::int64_t columns = node_.type.shape[0];
    const std::int64_t depth = node_.type.shape[1];
    const auto width = static_cast<int>(lanes_ * per_word(element_));
    const Int words = code_.integer(ir::ceil_div(depth, per_word(element_)));
    const Int first = e_.task() * lanes_;
    e_.for_vectors(depth, width, std::nullopt, [&](Int k, int count) {
      std::vector<int> padded(width);
      for (int i = 0; i < width; ++i) padded[i] = std::min(i, count);
      std::vector<Lanes> square;
      for (int i = 0; i < lanes_; ++i) {
        // Columns past the end repeat the last one; their sums are never used.
        const Access access{{}, {{min(first + i, columns - 1)}, {k}}, 1, count};
        const Lanes row =
            code_.convert(code_.spread(e_.get(node_.operands[0], access), count), element_);
        square.push_back(
            code_.as_words(count == width ? row : code_.shuffle(row, row.like(0), padded)));
      }
      square = transpose(code_, square);
      for (int i = 0; i < ir::ceil_div(count, per_word(element_)); ++i) {
        code_.store(address(words, k / per_word(element_) + i, first), square[i], value_);
      }
    });
  }

 private:
  Int address(Int words, Int word, Int column) {
    return e_.base_address(value_) + packed_offset(e_.schedule().panel, words, word, column);
  }

  Emitter& e_;
  Code& code_;
  Value value_;
  const Node& node_;
  Element element_;
  int lanes_;
};

}  // namespace

WordReader::WordReader(Emitter& emitter, Value matrix, Element element, Int word)
    : emitter_(emitter), matrix_(matrix), element_(element) {
  const Type& type = emitter.graph()[matrix].type;
  const Int size =
      type.rows.empty() ? emitter.code().integer(type.shape[0]) : emitter.point_count();
  for (int part = 0; part < per_word(element); ++part) {
    const Int wanted = word * per_word(element) + part;
    const Int row = min(wanted, size - 1);
    const Access access = type.rows.empty() ? Access{{}, {{row}}} : Access{emitter.point(row)};
    sources_.push_back({access, wanted < size});
  }
}

Lanes WordReader::read(Int first_column, int count) const {
  Code& code = emitter_.code();
  std::vector<Lanes> parts;
  for (const auto& [place, real] : sources_) {
    Access access{place.point, place.features, static_cast<int>(place.features.size()), count};
    access.features.push_back({first_column});
    const Lanes lanes = code.convert(code.spread(emitter_.get(matrix_, access), count), element_);
    parts.push_back(code.select(real, lanes, lanes.like(0)));
  }
  for (std::size_t half = parts.size() / 2; half > 0; half /= 2) {
    for (std::size_t i = 0; i < half; ++i)
      parts[i] = zip(code, parts[i], parts[i + half], 0, 2 * Code::count(parts[i]));
  }
  return code.as_words(parts[0]);
}

void generate_pack(Emitter& emitter) {
  const Node& node = emitter.graph()[emitter.kernel().first()];
  PackGenerator generator(emitter);
  return node.as<op::Pack>()->axis == 0 ? generator.copy() : generator.turn();
}

}  // namespace heed::backend
