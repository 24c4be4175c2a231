<?xml version="1.0" encoding="UTF-8"?>
<mime-info xmlns="http://www.freedesktop.org/standards/shared-mime-info">
  <mime-type type="application/x-onnx">
    <comment>ONNX model</comment>
    <icon name="foldlight"/>
    <glob pattern="*.onnx"/>
  </mime-type>
  <mime-type type="text/x-onnx">
    <comment>ONNX model as text</comment>
    <sub-class-of type="text/plain"/>
    <icon name="foldlight"/>
    <glob pattern="*.onnxtxt"/>
  </mime-type>
  <mime-type type="application/x-foldlight-history">
    <comment>Foldlight history</comment>
    <sub-class-of type="text/plain"/>
    <icon name="foldlight"/>
    <glob pattern="*.foldlight"/>
  </mime-type>
  <mime-type type="text/x-foldlight-lesson">
    <comment>Foldlight lesson</comment>
    <sub-class-of type="text/plain"/>
    <icon name="foldlight"/>
    <glob pattern="*.lesson"/>
  </mime-type>
</mime-info>
