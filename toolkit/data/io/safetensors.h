// Reads and writes the safetensors format.
#pragma once

#include <map>
#include <string>

#include "runtime/inputs.h"
#include "toolkit/data/io/files.h"
#include "toolkit/data/io/tensor.h"

namespace heed::io {

struct TensorFile {
  std::map<std::string, Tensor> tensors;
  std::map<std::string, std::string> metadata;
};

// These throw UserError for bytes that are truncated or inconsistent, or that fail their checksum.
TensorFile parse_safetensors(std::string bytes);
TensorFile read_safetensors(const Path& path);

// Atomic. Adds a checksum of the tensors and the metadata, which other readers ignore.
void write_safetensors(const Path& path, const TensorFile& file, Links links = Links::WriteThrough);

std::map<std::string, ir::Shape> shapes(const TensorFile& file);
runtime::Arrays to_arrays(const TensorFile& file);

// As F32.
void write_arrays(const Path& path, const runtime::Arrays& arrays);

}  // namespace heed::io
