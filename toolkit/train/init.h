// Starts a run from saved weights: an earlier run's, or a safetensors file's.
#pragma once

#include <cstddef>
#include <vector>

#include "toolkit/runs/run_directory.h"
#include "toolkit/train/corpus.h"
#include "toolkit/train/options.h"
#include "toolkit/train/parameter_block.h"

namespace heed::toolkit {

class Init {
 public:
  // With no path, it supplies nothing. Throws UserError.
  explicit Init(InitOptions options);

  // Axes and constants take their saved values, unless the user sets them or only a part is loaded.
  driver::Spec fit(driver::Spec spec, const Note& note) const;
  // An earlier run's tokenisers for the vocabularies that the loaded parameters range over, whose
  // ids would otherwise lose their meaning.
  Tokenisers tokenisers(const frontend::Interface& interface) const;
  // Whether the vocabulary is a whole axis of each loaded parameter that ranges over it, so that
  // new ids move no saved value.
  bool can_grow(const std::string& vocabulary, const frontend::Interface& interface) const;
  // `tokenisers` may have more tokens than the saved ones. Says what it loaded, and which saved
  // tensors it had no use for.
  void load(ParameterBlock& weights, const Tokenisers& tokenisers, const Note& note) const;

 private:
  std::vector<std::size_t> chosen(const driver::Parameters& parameters) const;
  bool load_grown(ParameterBlock& weights, std::size_t parameter,
                  const Tokenisers& tokenisers) const;

  InitOptions options_;
  io::TensorFile file_;
  Tokenisers tokenisers_;
  Assignments overrides_;
};

// The positions of the parameters that the patterns match. Throws UserError, naming `flag`, for a
// pattern that matches none.
std::vector<std::size_t> select_parameters(const driver::Parameters& parameters,
                                           const std::vector<std::string>& patterns,
                                           const char* flag);

}  // namespace heed::toolkit
