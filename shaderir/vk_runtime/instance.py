"""The Vulkan instance, with the validation layer on request."""

import logging

from shaderir.vk_runtime.adapter import NEWEST_API, Adapter, find_adapter, packed_version
from shaderir.vk_runtime.api import (
    NULL,
    Handle,
    array,
    c_string,
    chain,
    check,
    ffi,
    instance_function,
    listed,
    struct,
    text_of,
    vk,
)
from shaderir.vk_runtime.errors import HOW_TO_INSTALL, DeviceError, NoDeviceError

_VALIDATION_LAYER = "VK_LAYER_KHRONOS_validation"
_PORTABILITY = "VK_KHR_portability_enumeration"  # Without it the loader hides MoltenVK.
_LAYER_SETTINGS = "VK_EXT_layer_settings"
_NO_DRIVER = f"no Vulkan driver was found. {HOW_TO_INSTALL}"

# A child of the "shaderir" logger: each message of the validation layer is one record.
_log = logging.getLogger("shaderir.validation")


@ffi.callback("PFN_vkDebugUtilsMessengerCallbackEXT")  # type: ignore[untyped-decorator]
def _on_message(severity: int, kinds: int, data: Handle, user: Handle) -> int:
    if text_of(data.pMessageIdName or c_string("")) != "Loader Message":
        _log.error("%s", text_of(data.pMessage))
    return 0


class Instance:
    def __init__(self, validation: bool = False) -> None:
        portable = _PORTABILITY in _extensions_of(NULL)
        layers = [_VALIDATION_LAYER] * validation
        extensions = [_PORTABILITY] * portable
        extensions += ["VK_EXT_debug_utils", "VK_EXT_validation_features"] * validation
        settings = [_synchronization_checks()] if validation else []
        if validation and _has_layer() and _LAYER_SETTINGS in _extensions_of(c_string(_VALIDATION_LAYER)):
            extensions.append(_LAYER_SETTINGS)
            settings.append(_shader_access_checks())
        info = struct(
            "VkInstanceCreateInfo",
            pNext=chain(settings),
            flags=vk.VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR * portable,
            pApplicationInfo=struct(
                "VkApplicationInfo", pEngineName=c_string("shaderir"), apiVersion=packed_version(NEWEST_API)
            ),
            enabledLayerCount=len(layers),
            ppEnabledLayerNames=array("char*", [c_string(name) for name in layers]),
            enabledExtensionCount=len(extensions),
            ppEnabledExtensionNames=array("char*", [c_string(name) for name in extensions]),
        )
        made = ffi.new("VkInstance*")
        result = vk.vkCreateInstance(info, NULL, made)
        if result == vk.VK_ERROR_INCOMPATIBLE_DRIVER:
            raise NoDeviceError(_NO_DRIVER)
        if result == vk.VK_ERROR_LAYER_NOT_PRESENT:
            raise DeviceError(
                "validation was asked for, but the Khronos validation layer is not installed: "
                "`apt install vulkan-validationlayers`, or conda-forge's vulkan-validation-layers"
            )
        check(result, "start Vulkan")
        self.handle: Handle = made[0]
        self._messenger = self._listen() if validation else None

    def _listen(self) -> Handle:
        info = struct(
            "VkDebugUtilsMessengerCreateInfoEXT",
            messageSeverity=vk.VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT
            | vk.VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
            messageType=vk.VK_DEBUG_UTILS_MESSAGE_TYPE_GENERAL_BIT_EXT
            | vk.VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT
            | vk.VK_DEBUG_UTILS_MESSAGE_TYPE_PERFORMANCE_BIT_EXT,
            pfnUserCallback=_on_message,
        )
        made = ffi.new("VkDebugUtilsMessengerEXT*")
        create = instance_function(self.handle, "vkCreateDebugUtilsMessengerEXT")
        check(create(self.handle, info, NULL, made), "listen to the validation layer")
        return made[0]

    def adapters(self) -> list[Adapter]:
        """The devices that we can use; at least one."""
        count = ffi.new("uint32_t*")
        if vk.vkEnumeratePhysicalDevices(self.handle, count, NULL) < 0 or not count[0]:
            raise NoDeviceError(_NO_DRIVER)
        adapters: list[Adapter] = []
        for physical in listed(vk.vkEnumeratePhysicalDevices, "VkPhysicalDevice", self.handle):
            if adapter := find_adapter(self.handle, physical[0], len(adapters)):
                adapters.append(adapter)
        if not adapters:
            raise NoDeviceError(
                f"no device has Vulkan 1.1, timeline semaphores and a compute queue. {HOW_TO_INSTALL}"
            )
        return adapters

    def destroy(self) -> None:
        if self._messenger:
            destroy = instance_function(self.handle, "vkDestroyDebugUtilsMessengerEXT")
            destroy(self.handle, self._messenger, NULL)
        vk.vkDestroyInstance(self.handle, NULL)


def _extensions_of(layer: Handle) -> set[str]:
    offered = listed(vk.vkEnumerateInstanceExtensionProperties, "VkExtensionProperties", layer)
    return {text_of(extension.extensionName) for extension in offered}


def _has_layer() -> bool:
    layers = listed(vk.vkEnumerateInstanceLayerProperties, "VkLayerProperties")
    return any(text_of(layer.layerName) == _VALIDATION_LAYER for layer in layers)


def _shader_access_checks() -> Handle:
    """Without this setting, the layer's synchronization checks overlook what shaders read and write."""
    setting = {
        "pLayerName": c_string(_VALIDATION_LAYER),
        "pSettingName": c_string("syncval_shader_accesses_heuristic"),
        "type": vk.VK_LAYER_SETTING_TYPE_BOOL32_EXT,
        "valueCount": 1,
        "pValues": array("VkBool32", [1]),
    }
    return struct(
        "VkLayerSettingsCreateInfoEXT", settingCount=1, pSettings=array("VkLayerSettingEXT", [setting])
    )


def _synchronization_checks() -> Handle:
    checks = [vk.VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT]
    return struct(
        "VkValidationFeaturesEXT",
        enabledValidationFeatureCount=len(checks),
        pEnabledValidationFeatures=array("VkValidationFeatureEnableEXT", checks),
    )
