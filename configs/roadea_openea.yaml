# RoadEA (Sun, Hu, Wang, Wang and Qu, IEEE TKDE 2022) on the OpenEA benchmarks.
# docs/benchmarks.md has the commands, and our figures beside the paper's.
model: roadea
match: nearest
encoder:
  name: google-bert/bert-base-multilingual-cased
# The one name attribute in the paper's Table 2 whose IRI does not say so.
name_attributes:
  - http://www.wikidata.org/entity/P373
roadea:
  layers: 2
  attribute_width: 32
training:
  sampling:
    neighbours: 20
    attributes: 15
