# The download sources of each named dataset. Mirrors are tried in order.
#
# A `url` that ends in a slash is a directory of plain files. Any other is a zip or tar archive whose
# members are named `prefix` + file name. `sha256` holds the checksums of the extracted files.

FB15k:
  mirrors:
    - url: https://web.informatik.uni-mannheim.de/pi1/kge-datasets/fb15k.tar.gz
      prefix: fb15k/freebase_mtr100_mte100-
    - url: https://ndownloader.figshare.com/files/66192239
      prefix: fb15k/
  sha256:
    train.txt: f9cdfd2685f6483bd3a499d433919b15d62f0715c6cf18b2ca30c2aa5c47a704
    valid.txt: 471929cde9cf74b1caa8348c2b601c8010d6b2f2a56bae49b4ebfd14c9bce855
    test.txt: 5b60b4de325482c3368e22d0b7452d465b09a610fea0ce3768d8b1e8b5a7e42a

FB15k-237:
  mirrors:
    - url: https://download.microsoft.com/download/8/7/0/8700516A-AB3D-4850-B4BB-805C515AECE1/FB15K-237.2.zip
      prefix: Release/
    - url: https://ndownloader.figshare.com/files/66193226
      prefix: fb15k-237/
  sha256:
    train.txt: 6e4c2782169af21e9743f3b1d200886f5d595bf6bc504ec1351720949c5cdfae
    valid.txt: cf6309010852f6a8d47a45df830a426415d1ee6f7a3970a8376ff1fb81db4a5c
    test.txt: 5711cf41623ceb4eacc50eb6108a3ca6565c7492e3caaf82a3e355cc660d1574

WN18:
  mirrors:
    - url: https://web.informatik.uni-mannheim.de/pi1/kge-datasets/wn18.tar.gz
      prefix: wn18/wordnet-mlj12-
    - url: https://ndownloader.figshare.com/files/66192227
      prefix: wn18/
  sha256:
    train.txt: 24c9b02dc57d3ae8ca8467ce355995edee7be8eddc3bd070ee34d3c6fc3c95eb
    valid.txt: 13347bfb5e17d1cae003e0bfe29b4716d3ab748e8cfb6af997138d37da3a51dc
    test.txt: d22c19d176d4ba6a6f0d0c6bfce39ab3c16e3b20e1df6f9efe0d9ed86542fa10

WN18RR:
  mirrors:
    - url: https://github.com/TimDettmers/ConvE/raw/master/WN18RR.tar.gz
  sha256:
    train.txt: 038612e783c215ee5f3ca9fbfca27b8d0739be1028fe4ee7c174aecf0b83d5df
    valid.txt: 453ce7202afa58094a04d2b1560ee2b02660f1c260b32ce6651c8ccedd1028ab
    test.txt: 0383bceaaa1096cf3c03ec021ed0048068e2355dbfc0239b292cefdac821cec5

UMLS:
  mirrors:
    - url: https://github.com/TimDettmers/ConvE/raw/master/umls.tar.gz
  sha256:
    train.txt: 873ef4925516b83e7f6f8cc02b4be51d848828710a7f65a956f0ac4a9e452f35
    valid.txt: 025c98f8a4891e2a6582ec5b40ee0d904031edad9c52554522f4b7904820c98e
    test.txt: a7eb529a3d2810fcc96341ccc97c625a5e202f8389673aa6bd317eeebbb79014

CoDEx-S:
  mirrors:
    - url: https://raw.githubusercontent.com/tsafavi/codex/master/data/triples/codex-s/
  sha256:
    train.txt: 64f93b7f314f3936a6f65739721429db3f6a7c8f5a1e1104ec3bb544f7434f59
    valid.txt: 3831c0e57daef03c3a18cdd1a72e370b496f696c5218883d35c7d2ab8a6a772c
    test.txt: 27127fcb34688c4778e88a39ef3c9b540807da846021e9d9685660ac1838aca1
    valid_negatives.txt: c1d84860d6ee786419f1f118d0e9479c6614283b3e267afc158734389036901f
    test_negatives.txt: d3fb32c41f3be26d09484ace571965806f1ade0ca712551b0de684c283cdbb22
