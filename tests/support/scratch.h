// A test fixture with a folder of its own, and a matcher for a user's mistake.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <string>

#include "ir/error.h"
#include "toolkit/data/io/files.h"

namespace heed::test {

class Scratch : public testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(mkdtemp(folder_.data()), nullptr); }
  void TearDown() override { std::filesystem::remove_all(folder_); }

  std::string path(const std::string& name) const { return folder_ + "/" + name; }
  std::string write(const std::string& name, const std::string& content) const {
    io::write_file(path(name), content);
    return path(name);
  }

 private:
  std::string folder_ = testing::TempDir() + "heed-XXXXXX";
};

// The message of the UserError that `action` throws.
template <class Action>
std::string refusal(const Action& action) {
  try {
    action();
  } catch (const UserError& error) {
    return error.what();
  }
  return "nothing was refused";
}

}  // namespace heed::test
