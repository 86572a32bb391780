import pytest
from footage import walk

from lockon import LockonError

transformers = pytest.importorskip("transformers")


def test_a_saved_detector_gives_boxes_of_the_chosen_class_only(tmp_path):
    from lockon.planning.hub import HubDetector

    backbone = transformers.ResNetConfig(
        embedding_size=8, hidden_sizes=[8] * 4, depths=[1] * 4, out_indices=[4]
    )
    sizes = {"d_model": 32, "encoder_layers": 1, "decoder_layers": 1, "num_queries": 2}
    config = transformers.DetrConfig(
        backbone_config=backbone, id2label={0: "cat", 1: "dog"}, **sizes
    )
    model = transformers.DetrForObjectDetection(config)
    for head in model.class_labels_classifier, model.bbox_predictor.layers[-1]:
        head.weight.data[:] = head.bias.data[:] = 0
    model.class_labels_classifier.bias.data[1] = 9  # it sees a dog in the middle of anything
    model.save_pretrained(tmp_path)
    transformers.DetrImageProcessorPil(do_resize=False).save_pretrained(tmp_path)

    frame = walk()[0][0]
    assert HubDetector(str(tmp_path), ["Dog"])(frame)[0] == pytest.approx(
        (80, 60, 160, 120, 1), 0.01
    )
    assert HubDetector(str(tmp_path), ["cat"])(frame) == []
    with pytest.raises(LockonError, match="the classes are cat, dog"):
        HubDetector(str(tmp_path), ["person"])
