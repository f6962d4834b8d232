// passes: image-instructions
fn sizes(layers: texture_depth_cube_array, volume: texture_storage_3d<r32float, read>, level: i32) -> u32 {
  let count = textureNumLayers(layers) + textureNumLevels(layers);
  return count + textureDimensions(layers, level).x + textureDimensions(volume).z;
}
