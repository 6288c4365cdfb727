// An example may be too long for the memory, or for one of a model's tables, such as one of
// positions. Its neighbours in a batch must not suffer for that.
#pragma once

#include <algorithm>
#include <span>
#include "runtime/memory.h"
#include "toolkit/data/dataset.h"

namespace heed::toolkit {

// Calls `compute` on the items. If they are too many tokens, by the `length` of the longest, or if
// it throws for one of those two reasons, it is called on each half instead. `fail` is told of a
// single item that cannot be computed: with the error, and whether that was for want of memory.
template <class Item, class Length, class Compute, class Fail>
void in_parts(std::span<const Item> items, const Length& length, const Compute& compute,
              const Fail& fail) {
  const bool alone = items.size() == 1;
  try {
    if (alone || std::ssize(items) * length(*std::ranges::max_element(items, {}, length)) <=
                     kMostTokensAtOnce)
      return compute(items);
  } catch (const runtime::TooLarge& error) {
    if (alone) return fail(items[0], error, true);
  } catch (const runtime::OutsideTable& error) {
    if (alone) return fail(items[0], error, false);
  }
  in_parts(items.first(items.size() / 2), length, compute, fail);
  in_parts(items.subspan(items.size() / 2), length, compute, fail);
}

}  // namespace heed::toolkit
