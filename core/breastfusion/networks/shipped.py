"""The pretrained weights that the shipped models start from. Importing this loads no back end."""

from dataclasses import dataclass

from breastfusion.networks.weights import HubWeights


@dataclass(frozen=True, kw_only=True)
class ShippedWeights(HubWeights):
    megabytes: int
    # As its publisher's card on the hub states them.
    terms: str


_ALL = (
    ShippedWeights(
        "facebook/dinov2-small",
        "ed25f3a31f01632728cabb09d1542f84ab7b0056",
        "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
        megabytes=88,
        terms="Apache 2.0",
    ),
    ShippedWeights(
        "facebook/dinov2-base",
        "f9e44c814b77203eaa57a6bdbbd535f21ede1415",
        "d73036b56966966d07975d696bde331762f37297e2f095de8cea0040c3aa0841",
        megabytes=346,
        terms="Apache 2.0",
    ),
    ShippedWeights(
        "timm/vgg16.tv_in1k",
        "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f",
        "57b026918159a6bf9faf8405c3a551903768e7138989d9c6224a14227203fad8",
        megabytes=553,
        terms="BSD 3-Clause",
    ),
    ShippedWeights(
        "timm/resnet50.a1_in1k",
        "767268603ca0cb0bfe326fa87277f19c419566ef",
        "773525d5821de224f8f30c33377b7a795d7863e08522698200d3217d3f2a41bb",
        megabytes=102,
        terms="Apache 2.0",
    ),
    ShippedWeights(
        "timm/densenet121.ra_in1k",
        "92007b6200e0b4a4fe68cb4e3947022a928aaaae",
        "eae900d8ae5b3716efa7f443fcc692aeb5a7f01f72581835c03c8c495f9eda10",
        megabytes=32,
        terms="Apache 2.0",
    ),
    ShippedWeights(
        "timm/inception_v3.tv_in1k",
        "393d84cc85c467d8fbc0dc81a65c04e87a32572c",
        "9c452c63a67fd03a38a78c401ba12d4be0e926df63c93403de3a29f6df20fefb",
        megabytes=96,
        terms="Apache 2.0",
    ),
    ShippedWeights(
        "timm/mobilenetv2_100.ra_in1k",
        "5afa12513b048c79b9147a5d210e9bdc50035481",
        "55ea4fb3a96010b933710ebf44fc965b070d5cd054d3f35e44f2d1320b4a714e",
        megabytes=14,
        terms="Apache 2.0",
    ),
    ShippedWeights(
        "timm/convnext_tiny.fb_in1k",
        "b43a6303c9fcf176d2d707478a128c2c91e93528",
        "08b9dc9c3a3a29421de7996761e176501896d1ae7fc3085cf56a643772329276",
        megabytes=114,
        terms="Apache 2.0",
    ),
)
SHIPPED_WEIGHTS = {weights.origin: weights for weights in _ALL}
