// Reads and writes the safetensors format.
#pragma once

#include "runtime/tensor.h"
#include "toolkit/data/io/files.h"

namespace heed::io {

struct TensorFile {
  runtime::Tensors tensors;
  std::map<std::string, std::string> metadata;
  // For each tensor of DType::Other, its type's name. That is an error only once it is wanted.
  std::map<std::string, std::string> other_types;

  // Throws UserError if it has a type that Heed cannot read.
  const runtime::Tensor& readable(const std::string& name) const;
};

// These throw UserError for bytes that are truncated or inconsistent, or that fail their checksum.
TensorFile parse_safetensors(std::string bytes);
// The tensors of a regular file are left where they lie: see runtime::MappedFile.
TensorFile read_safetensors(const Path& path);

// Atomic, and in F32. Adds a checksum of the tensors and the metadata, which other readers ignore.
void write_safetensors(const Path& path, const TensorFile& file, Links links = Links::WriteThrough);

}  // namespace heed::io
