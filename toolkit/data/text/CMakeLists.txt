find_package(ICU REQUIRED COMPONENTS uc)
find_package(LibArchive REQUIRED)
find_package(ZLIB REQUIRED)
find_library(CSV_LIBRARY csv REQUIRED)
find_library(SENTENCEPIECE_LIBRARY sentencepiece REQUIRED)
find_library(SENTENCEPIECE_TRAIN_LIBRARY sentencepiece_train REQUIRED)

heed_library(heed_text heed_io ICU::uc LibArchive::LibArchive ZLIB::ZLIB ${CSV_LIBRARY}
             ${SENTENCEPIECE_TRAIN_LIBRARY} ${SENTENCEPIECE_LIBRARY})
# Every byte of a corpus passes through here before the first step.
target_compile_options(heed_text PRIVATE -O2)
