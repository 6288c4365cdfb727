#pragma once
#include <cstdlib>
#include <string>
inline long tune(const char* name, long usual) {
  const char* v = std::getenv((std::string("X_") + name).c_str());
  return v ? std::atol(v) : usual;
}
