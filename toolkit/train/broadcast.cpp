// Flattens a run, a corpus and weights into arrays, and broadcasts them.
#include "toolkit/train/broadcast.h"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <numeric>
#include <system_error>

namespace heed::toolkit {
namespace {

namespace fs = std::filesystem;
using Strings = std::vector<std::string>;

// A corpus travels in parts, so that nobody holds it twice.
constexpr std::int64_t kExamplesInAMessage = 16384;

// Returns the leader's.
template <class Array>
std::vector<Array> shared(Cluster& cluster, const std::vector<Array>& arrays) {
  std::vector<std::int64_t> sizes;
  Array joined;
  for (const Array& array : arrays) {
    sizes.push_back(std::ssize(array));
    joined.insert(joined.end(), array.begin(), array.end());
  }
  cluster.broadcast_array(sizes);
  cluster.broadcast_array(joined);
  std::vector<Array> result;
  for (auto next = joined.begin(); const std::int64_t size : sizes) {
    result.emplace_back(next, next + size);
    next += size;
  }
  return result;
}

}  // namespace

void require_agreement(Cluster& cluster, const driver::Spec& spec, const TrainOptions& options,
                       const driver::Engine& engine) {
  auto settings = recipe(options, spec.settings.overrides);
  settings.insert({{"--epochs", fmt::to_string(options.epochs)},
                   {"--steps", fmt::to_string(options.steps)},
                   {"--patience", fmt::to_string(options.patience.value_or(-1))},
                   {"--valid-every", fmt::to_string(options.valid_every)},
                   // Only rank 0 opens these, so to give another rank its own is a mistake.
                   {"--train, which is all of the text and not a shard",
                    fmt::to_string(fmt::join(options.corpus.train.paths, "\n"))},
                   {"--valid", fmt::to_string(fmt::join(options.corpus.valid, "\n"))},
                   {"--init", options.init.path},
                   {"--out", options.out}});
  for (const auto& [flag, value] : settings) cluster.require_same(flag, value);
  cluster.require_same(
      "precision, which by default follows the processor; give all one --precision",
      fmt::to_string(static_cast<int>(driver::resolved(engine.options()).operands())));
}

TemporaryFolder::TemporaryFolder() {
  std::error_code error;
  std::string name = fs::temp_directory_path(error) / "heed-XXXXXX";
  if (error) throw std::system_error(error, "there is no temporary folder; check TMPDIR");
  if (mkdtemp(name.data()) == nullptr)
    throw std::system_error(errno, std::generic_category(), "cannot create " + name);
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

void send_run(Cluster& cluster, const Run& run) {
  if (cluster.size() == 1) return;
  const TemporaryFolder folder;
  save_run(folder.path(), run, nullptr);
  Strings files;  // Each name, and then its content.
  for (const auto& entry : fs::recursive_directory_iterator(folder.path())) {
    if (!entry.is_regular_file()) continue;
    files.push_back(entry.path().lexically_relative(folder.path()));
    files.push_back(io::read_file(entry.path()));
  }
  shared(cluster, files);
}

Run receive_run(Cluster& cluster, const io::Path& folder) {
  const Strings files = shared(cluster, Strings{});
  for (std::size_t i = 0; i < files.size(); i += 2) {
    fs::create_directories((folder / files[i]).parent_path());
    io::write_file(folder / files[i], files[i + 1]);
  }
  return load_run(folder);
}

void share_data(Cluster& cluster, TrainingData& data, const Fields& fields) {
  if (cluster.size() == 1) return;
  const std::int64_t width = std::ssize(fields);
  data.target_lengths = cluster.gather(data.target_lengths)[0];
  data.bleu_tokens = cluster.gather(data.bleu_tokens)[0];

  const std::int64_t examples = cluster.gather(data.train.size())[0];
  for (std::int64_t first = 0; first < examples; first += kExamplesInAMessage) {
    Dataset::Indices part(cluster.leads() ? std::min(examples - first, kExamplesInAMessage) : 0);
    std::iota(part.begin(), part.end(), first);
    std::vector<text::Ids> ids;
    for (const Example& example : data.train.gather(part))
      ids.insert(ids.end(), example.begin(), example.end());
    ids = shared(cluster, ids);
    for (auto next = ids.begin(); !cluster.leads() && next != ids.end(); next += width)
      data.train.add({next, next + width});
  }

  Strings texts;
  for (const text::Record& record : data.valid)
    texts.insert(texts.end(), record.fields.begin(), record.fields.end());
  texts = shared(cluster, texts);
  for (auto next = texts.begin(); !cluster.leads() && next != texts.end(); next += width)
    data.valid.emplace_back().fields.assign(next, next + width);
}

void share_block(Cluster& cluster, const ParameterBlock& block) {
  for (std::size_t i = 0; i < block.parameters().size(); ++i)
    cluster.broadcast(std::as_writable_bytes(block.values(i)));
}

}  // namespace heed::toolkit
