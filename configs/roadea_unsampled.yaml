# RoadEA with every neighbour, every attribute and a softmax over all entities: the yardstick for
# what sampling loses. A step's time and memory grow with the graph.
model: roadea
match: nearest
training:
  sampling:
    neighbours: null
    attributes: null
    random_negatives: null
